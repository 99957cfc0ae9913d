// Package boltstore is a [store.Store] in one file, for one process at a time. What
// has been written survives a crash of the process or the machine.
package boltstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/internal/localbus"
)

const (
	// lockTime is how long Open waits for another process to let go of the file.
	lockTime = 2 * time.Second
	// mostWrites is how many writes share one transaction, and so one flush to disk.
	mostWrites = 256
	sweepEvery = time.Minute
)

var errClosed = fmt.Errorf("%w: the file is closed", store.ErrUnavailable)

// A Store is an open file. Its bus reaches this process only.
type Store struct {
	db  *bolt.DB
	bus localbus.Bus

	writes  chan *write
	closing chan struct{}
	stopped chan struct{} // closed when the writer has returned
	close   func() error
}

var _ store.Store = (*Store)(nil)

// Open opens the file at path, or creates it, readable by its owner alone. It fails if
// another process has the file open.
func Open(path string) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTime, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("boltstore: %s is in use by another process: %w", path, store.ErrUnavailable)
	}
	if err != nil {
		return nil, fmt.Errorf("boltstore: opening %s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("boltstore: opening %s: %w", path, err), db.Close())
	}
	s := &Store{db: db, writes: make(chan *write), closing: make(chan struct{}), stopped: make(chan struct{})}
	s.close = sync.OnceValue(func() error {
		close(s.closing)
		<-s.stopped
		return db.Close()
	})
	go s.keepWriting()
	return s, nil
}

// Close waits for the writes that have begun, and closes the file.
func (s *Store) Close() error { return s.close() }

// Publish implements [store.Bus].
func (s *Store) Publish(ctx context.Context, topic string, message []byte) error {
	return s.bus.Publish(ctx, topic, message)
}

// Subscribe implements [store.Bus].
func (s *Store) Subscribe(ctx context.Context, topic string, deliver func(message []byte)) (stop func(), err error) {
	return s.bus.Subscribe(ctx, topic, deliver)
}

func (s *Store) view(ctx context.Context, read func(*txn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := s.db.View(func(tx *bolt.Tx) error { return read(begin(tx)) })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return errClosed
	}
	return err
}

// A write may outlast its caller, so it must own the bytes that it uses. If it returns
// an error, it must have changed nothing.
type write struct {
	apply func(*txn) error
	err   error
	done  chan struct{}
}

func (s *Store) update(ctx context.Context, apply func(*txn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{apply: apply, done: make(chan struct{})}
	select {
	case s.writes <- w:
	case <-s.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keepWriting commits together the writes that arrive during a flush. Unlike bbolt's
// own batches, this never delays a lone write.
func (s *Store) keepWriting() {
	defer close(s.stopped)
	idle := time.NewTicker(sweepEvery)
	defer idle.Stop()
	for {
		select {
		case w := <-s.writes:
			s.commit(s.gather(w))
		case <-idle.C:
			if s.hasExpired() {
				s.commit(nil) // If it fails, so will the next write, which has a caller to tell.
			}
		case <-s.closing:
			return
		}
	}
}

func (s *Store) gather(first *write) []*write {
	batch := []*write{first}
	for len(batch) < mostWrites {
		select {
		case w := <-s.writes:
			batch = append(batch, w)
		default:
			return batch
		}
	}
	return batch
}

func (s *Store) commit(batch []*write) {
	err := s.db.Update(func(tx *bolt.Tx) error {
		t := begin(tx)
		for _, w := range batch {
			w.err = w.apply(t)
		}
		t.sweep()
		return t.fault
	})
	for _, w := range batch {
		if err != nil {
			w.err = fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
		close(w.done)
	}
}

func (s *Store) hasExpired() (found bool) {
	return s.view(context.Background(), func(t *txn) error {
		found = len(t.expired(1)) > 0
		return nil
	}) == nil && found
}
