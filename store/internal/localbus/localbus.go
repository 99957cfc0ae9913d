// Package localbus is the bus of stores that only one process uses.
package localbus

import (
	"bytes"
	"context"
	"sync"
)

// A Bus delivers on the publisher's goroutine. The zero Bus is ready for use.
type Bus struct {
	mu     sync.Mutex
	topics map[string]map[*subscriber]struct{}
}

type subscriber struct{ deliver func([]byte) }

// Publish delivers a message to the subscribers of a topic.
func (b *Bus) Publish(ctx context.Context, topic string, message []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for s := range b.topics[topic] {
		s.deliver(bytes.Clone(message))
	}
	return nil
}

// Subscribe adds a subscriber to a topic, until stop is called.
func (b *Bus) Subscribe(ctx context.Context, topic string, deliver func([]byte)) (stop func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := &subscriber{deliver}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topics == nil {
		b.topics = map[string]map[*subscriber]struct{}{}
	}
	if b.topics[topic] == nil {
		b.topics[topic] = map[*subscriber]struct{}{}
	}
	b.topics[topic][s] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.topics[topic], s)
		if len(b.topics[topic]) == 0 {
			delete(b.topics, topic)
		}
	}, nil
}
