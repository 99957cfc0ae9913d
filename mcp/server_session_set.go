package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
)

// A session is in at most two sets, and remembers its place in each.
const (
	serverSlot = iota
	handlerSlot
)

// noLongerOpen is the place of a removed session. One that is closed while it opens
// may be removed before it is added, and nothing would remove it again.
const noLongerOpen = -1

// A sessionSet is the open sessions of a server or of an HTTP handler.
type sessionSet struct {
	which int

	mu      sync.Mutex
	members []setMember
	added   uint64
	closed  bool
}

type setMember struct {
	session *ServerSession
	order   uint64
}

// add reports false if the set has shut down, or the session has ended.
func (s *sessionSet) add(ss *ServerSession) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || ss.slots[s.which] == noLongerOpen {
		return false
	}
	s.added++
	s.members = append(s.members, setMember{ss, s.added})
	ss.slots[s.which] = int32(len(s.members))
	return true
}

func (s *sessionSet) remove(ss *ServerSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, end := ss.slots[s.which], len(s.members)-1
	if slot <= 0 {
		ss.slots[s.which] = noLongerOpen
		return
	}
	s.members[slot-1] = s.members[end]
	s.members[end].session.slots[s.which] = slot
	s.members[end], ss.slots[s.which] = setMember{}, noLongerOpen
	if s.members = s.members[:end]; cap(s.members) > 256 && end < cap(s.members)/8 {
		s.members = slices.Clone(s.members)
	}
}

// all returns the sessions, oldest first.
func (s *sessionSet) all() []*ServerSession {
	s.mu.Lock()
	members := slices.Clone(s.members)
	s.mu.Unlock()
	slices.SortFunc(members, func(a, b setMember) int { return cmp.Compare(a.order, b.order) })
	sessions := make([]*ServerSession, len(members))
	for i, m := range members {
		sessions[i] = m.session
	}
	return sessions
}

func (s *sessionSet) isEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.members) == 0
}

func (s *sessionSet) shutDown(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	sessions := s.all()
	for _, ss := range sessions {
		ss.drain()
	}
	var errs []error
	late := false
	for _, ss := range sessions {
		switch err := ss.conn.Shutdown(ctx); {
		case err != nil && ctx.Err() != nil:
			late = true
		case err != nil:
			errs = append(errs, err)
		}
	}
	if late {
		return ctx.Err()
	}
	return errors.Join(errs...)
}

func (s *sessionSet) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}
