package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/belay-mcp/belay/internal/option"
	"github.com/belay-mcp/belay/store/internal/localbus"
)

const (
	defaultMaxBytes = 256 << 20
	// overhead is roughly what a record, log or entry costs beside its bytes.
	overhead = 200
	// smallValue is a size that a record may always grow to: enough to say that work failed.
	smallValue = 1 << 10
	// Expired data is never seen, but its memory is freed by a pass over everything,
	// which writes make this often: sooner when the store is full.
	sweepEvery     = time.Minute
	sweepEveryFull = time.Second
)

// Memory is a [Store] for one process. The zero Memory is ready for use. It has no
// goroutine and needs no closing.
type Memory struct {
	// MaxBytes bounds what is held. Past it, new records, logs and entries are refused
	// with [ErrUnavailable]. So that work in progress can end, records that exist may grow
	// until twice as much is held, and to 1 KiB in any case. Zero means 256 MiB, and a
	// negative value no limit.
	MaxBytes int

	bus localbus.Bus

	mu      sync.Mutex
	records map[scoped]Record // by collection and key
	due     sets[string]      // the keys that have a due time, by collection
	owned   sets[scoped]      // keys by collection and owner
	logs    map[Log]*memoryLog
	groups  sets[string] // the names of logs, by group
	size    int
	swept   time.Time
}

var _ Store = (*Memory)(nil)

// scoped is a name within a collection.
type scoped struct{ collection, name string }

// sets holds sets of names, and no empty ones.
type sets[K comparable] map[K]map[string]struct{}

func (s sets[K]) add(set K, name string) {
	if s[set] == nil {
		s[set] = map[string]struct{}{}
	}
	s[set][name] = struct{}{}
}

func (s sets[K]) remove(set K, name string) {
	delete(s[set], name)
	if len(s[set]) == 0 {
		delete(s, set)
	}
}

// lock takes m.mu, unless it returns an error.
func (m *Memory) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	if m.records == nil {
		m.records, m.due, m.owned = map[scoped]Record{}, sets[string]{}, sets[scoped]{}
		m.logs, m.groups = map[Log]*memoryLog{}, sets[string]{}
	}
	return nil
}

// makeRoom reports an error if size more bytes do not fit.
func (m *Memory) makeRoom(size int) error {
	if limit := option.Count(m.MaxBytes, defaultMaxBytes); m.excess(size, limit) > 0 {
		return fmt.Errorf("%w: the limit of %d bytes is reached (Memory.MaxBytes)", ErrUnavailable, limit)
	}
	return nil
}

// makeRoomToGrow is makeRoom for a record that exists. Its error is not ErrUnavailable,
// so that the writer records a failure and does not wait for room.
func (m *Memory) makeRoomToGrow(size int) error {
	if limit := option.Count(m.MaxBytes, defaultMaxBytes); m.excess(size, limit) > limit {
		return fmt.Errorf("store: a record cannot grow past twice the limit of %d bytes (Memory.MaxBytes)", limit)
	}
	return nil
}

// excess returns how far past limit size more bytes would go.
func (m *Memory) excess(size, limit int) int {
	if since := time.Since(m.swept); since >= sweepEvery || m.size+size > limit && since >= sweepEveryFull {
		m.sweep()
	}
	return m.size + size - limit
}

func (m *Memory) sweep() {
	m.swept = time.Now()
	for id, r := range m.records {
		if !r.Expires.After(m.swept) {
			m.removeRecord(id)
		}
	}
	for id, l := range m.logs {
		if !l.expires.After(m.swept) {
			m.removeLog(id)
		}
	}
}

// Publish implements [Bus].
func (m *Memory) Publish(ctx context.Context, topic string, message []byte) error {
	return m.bus.Publish(ctx, topic, message)
}

// Subscribe implements [Bus].
func (m *Memory) Subscribe(ctx context.Context, topic string, deliver func(message []byte)) (stop func(), err error) {
	return m.bus.Subscribe(ctx, topic, deliver)
}
