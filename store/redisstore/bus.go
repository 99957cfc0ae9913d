package redisstore

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/belay-mcp/belay/internal/pause"
)

const (
	// pingEvery is how often the connection is tried. Twice as long a silence ends it.
	pingEvery      = 3 * time.Second
	reconnectAfter = 100 * time.Millisecond
)

var errClosed = errors.New("the store is closed")

// Publish implements [store.Bus].
func (s *Store) Publish(ctx context.Context, topic string, message []byte) error {
	payload := string(message)
	_, err := bounded(ctx, s, func(ctx context.Context) (struct{}, error) {
		cmd := redis.NewCmd(ctx, "spublish", s.bus.channel(topic), payload)
		cmd.SetFirstKeyPos(1)
		return struct{}{}, s.client.Process(ctx, once{cmd})
	})
	return err
}

// Subscribe implements [store.Bus]. All subscriptions share one connection.
func (s *Store) Subscribe(ctx context.Context, topic string, deliver func(message []byte)) (stop func(), err error) {
	sub := &subscriber{channel: s.bus.channel(topic), deliver: deliver, heard: make(chan struct{})}
	s.bus.add(sub)
	_, err = bounded(ctx, s, func(ctx context.Context) (none struct{}, err error) {
		select {
		case <-sub.heard:
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.bus.life.Done():
			err = errClosed
		}
		return none, err
	})
	if err != nil {
		s.bus.remove(sub)
		return nil, err
	}
	return func() { s.bus.remove(sub) }, nil
}

type subscriber struct {
	channel string
	deliver func([]byte)
	heard   chan struct{} // closed once Redis has the subscription
}

// A bus keeps one connection subscribed to the channels that have subscribers. They
// are shard channels of one slot, so a cluster does not copy messages to every node.
type bus struct {
	client  redis.UniversalClient
	slot    string // begins each channel, and is itself one that is always subscribed to
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	changed chan struct{}

	mu       sync.Mutex
	started  bool
	channels map[string]map[*subscriber]bool
	dirty    map[string]bool        // channels that Redis has yet to be told of; nil between connections
	added    uint64                 // counts subscribers
	unheard  map[*subscriber]uint64 // by that count
}

func (b *bus) init(client redis.UniversalClient, slot string) {
	b.client, b.slot, b.changed = client, slot, make(chan struct{}, 1)
	b.life, b.end = context.WithCancel(context.Background())
	b.channels, b.unheard = map[string]map[*subscriber]bool{}, map[*subscriber]uint64{}
}

func (b *bus) channel(topic string) string { return b.slot + "t:" + topic }

func (b *bus) close() {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.running.Wait()
}

func (b *bus) add(sub *subscriber) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.started && b.life.Err() == nil {
		b.started = true
		b.running.Go(b.stayConnected)
	}
	if b.channels[sub.channel] == nil {
		b.channels[sub.channel] = map[*subscriber]bool{}
	}
	b.added++
	b.channels[sub.channel][sub], b.unheard[sub] = true, b.added
	b.touch(sub.channel)
}

func (b *bus) remove(sub *subscriber) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.unheard, sub)
	if delete(b.channels[sub.channel], sub); len(b.channels[sub.channel]) == 0 {
		delete(b.channels, sub.channel)
		b.touch(sub.channel)
	}
}

// touch is called with b.mu held.
func (b *bus) touch(channel string) {
	if b.dirty != nil {
		b.dirty[channel] = true
	}
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *bus) stayConnected() {
	for b.connect(); pause.For(b.life, reconnectAfter); {
		b.connect()
	}
}

// connect serves one connection until it fails. Whatever the fault, the cure is a new
// one, and those who need Redis meanwhile get errors of their own.
func (b *bus) connect() {
	ctx, cancel := context.WithCancel(b.life)
	defer cancel()
	conn := b.client.SSubscribe(ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.Close()
	if conn.SSubscribe(ctx, b.slot) != nil {
		return
	}
	reading.Go(func() {
		defer cancel()
		b.read(ctx, conn)
	})

	b.mu.Lock()
	b.dirty = map[string]bool{}
	for channel := range b.channels {
		b.dirty[channel] = true
	}
	b.mu.Unlock()
	for ctx.Err() == nil && b.update(ctx, conn) == nil {
		select {
		case <-b.changed:
		case <-time.After(pingEvery):
		case <-ctx.Done():
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dirty = nil
}

// update tells Redis what has changed. Its answer to the ping that follows shows that
// the subscribers counted so far are heard.
func (b *bus) update(ctx context.Context, conn *redis.PubSub) error {
	var join, leave []string
	b.mu.Lock()
	for channel := range b.dirty {
		if b.channels[channel] != nil {
			join = append(join, channel)
		} else {
			leave = append(leave, channel)
		}
	}
	b.dirty = map[string]bool{}
	count := b.added
	b.mu.Unlock()
	if len(join) > 0 {
		if err := conn.SSubscribe(ctx, join...); err != nil {
			return err
		}
	}
	if len(leave) > 0 {
		if err := conn.SUnsubscribe(ctx, leave...); err != nil {
			return err
		}
	}
	return conn.Ping(ctx, strconv.FormatUint(count, 10))
}

func (b *bus) read(ctx context.Context, conn *redis.PubSub) {
	for {
		received, err := conn.ReceiveTimeout(ctx, 2*pingEvery)
		if err != nil {
			return
		}
		switch m := received.(type) {
		case *redis.Message:
			b.deliver(m)
		case *redis.Pong:
			if count, err := strconv.ParseUint(m.Payload, 10, 64); err == nil {
				b.confirm(count)
			}
		case *redis.Subscription:
			if m.Kind == "sunsubscribe" && m.Channel == b.slot {
				return // The slot has moved to another node.
			}
		}
	}
}

func (b *bus) deliver(m *redis.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for sub := range b.channels[m.Channel] {
		if _, early := b.unheard[sub]; !early {
			sub.deliver([]byte(m.Payload))
		}
	}
}

func (b *bus) confirm(count uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for sub, n := range b.unheard {
		if n <= count {
			close(sub.heard)
			delete(b.unheard, sub)
		}
	}
}
