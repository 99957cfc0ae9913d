package mcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/internal/wire"
)

// A Change is news for all of a server's clients that have asked for its kind.
type Change struct {
	// Method is that of the notification: one of the three lists has changed, or a
	// resource has been updated.
	Method string
	// Resource is set for an updated resource.
	Resource *ResourceUpdatedNotificationParams
}

// AddChangeObserver has f told when a list of the server changes and when
// [Server.ResourceUpdated] is called. f must not block or alter what it is given. With
// [Server.AnnounceChange], it carries news between the replicas of a server.
func (s *Server) AddChangeObserver(f func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changeObservers = append(s.changeObservers, f)
}

// AnnounceChange tells the server's clients of a change that was made elsewhere. Change
// observers are not told.
func (s *Server) AnnounceChange(ctx context.Context, c Change) error {
	if c.Method == notifyResourceUpdated && c.Resource != nil {
		return s.announceUpdate(ctx, c.Resource)
	}
	for l := range lists {
		if method, _ := l.notification(); method == c.Method {
			s.announceSoon(l)
			return nil
		}
	}
	return fmt.Errorf("mcp: AnnounceChange: %q is neither a change of a list nor an update with its Resource", c.Method)
}

func (s *Server) reportChange(c Change) {
	s.mu.RLock()
	observers := s.changeObservers
	s.mu.RUnlock()
	for _, f := range observers {
		f(c)
	}
}

// remember changes the memory of the session's copies in other processes, if it has any.
func (ss *ServerSession) remember(ctx context.Context, edit func(*wire.Memory)) error {
	if ss.setup == nil || ss.setup.Shared == nil {
		return nil
	}
	if err := ss.setup.Shared.Remember(ctx, edit); err != nil {
		return jsonrpc2.Unavailable(err)
	}
	return nil
}

func (ss *ServerSession) rememberHandshake(ctx context.Context, params *InitializeParams, rev revision) error {
	if ss.setup.Shared == nil {
		return nil
	}
	text, err := marshal(params)
	if err != nil {
		return err
	}
	return ss.remember(ctx, func(m *wire.Memory) { m.Initialize, m.Version = text, rev.String() })
}

func (ss *ServerSession) rememberSubscription(ctx context.Context, uri string, wanted bool) error {
	return ss.remember(ctx, func(m *wire.Memory) {
		m.Subscriptions = slices.DeleteFunc(m.Subscriptions, func(other string) bool { return other == uri })
		if wanted {
			m.Subscriptions = append(m.Subscriptions, uri)
		}
	})
}

// recall takes over what the session's copies remember.
func (ss *ServerSession) recall(m wire.Memory) {
	ss.mu.Lock()
	ss.state.LogLevel = LoggingLevel(m.LogLevel)
	if m.Initialized && ss.state.InitializedParams == nil {
		ss.state.InitializedParams = new(InitializedParams)
	}
	ss.mu.Unlock()
	sub := ss.legacySubscriber()
	ss.server.audience.followOnly(sub, m.Subscriptions)
	if ss.conn.Closing() {
		ss.server.audience.remove(sub) // The session may already have cleaned up.
	}
}

func (ss *ServerSession) closingEverywhere() {
	if ss.setup.Shared != nil {
		ss.setup.Shared.Closing()
	}
}
