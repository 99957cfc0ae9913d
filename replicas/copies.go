package replicas

import (
	"context"
	"fmt"
)

// acquire returns this replica's copy of a session, which it makes from r if need be.
// The caller must release the copy's entry.
func (h *Handler) acquire(id string, r record) (*session, error) {
	h.mu.Lock()
	if h.closed {
		h.mu.Unlock()
		return nil, errLeaving
	}
	entry := h.sessions.Acquire(id)
	if entry == nil {
		s := newSession(h, id, r)
		var room bool
		if entry, room = h.sessions.Add(id, s); !room {
			h.mu.Unlock()
			return nil, errFull
		}
		s.entry, h.open[s] = entry, true
	}
	h.mu.Unlock()
	if err := entry.Session.connect(); err != nil {
		h.sessions.Release(entry)
		return nil, err
	}
	return entry.Session, nil
}

func (h *Handler) forget(s *session) {
	h.sessions.Remove(s.entry)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, s)
}

// endSession ends a session on all replicas. Once its record is gone, those that miss
// the message find out by themselves.
func (h *Handler) endSession(ctx context.Context, id string) error {
	key := keyOf(id)
	if err := h.store.Delete(ctx, h.collection, key); err != nil {
		return fmt.Errorf("deleting a session: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
	defer cancel()
	h.trouble(h.publish(ctx, h.scoped(key), message{Kind: kindEnded}))
	h.trouble(h.store.Drop(ctx, h.scoped(key)))
	return nil
}
