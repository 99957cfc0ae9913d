package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
)

// A listKind is one of the lists whose changes a server announces.
type listKind uint8

const (
	toolList listKind = iota
	promptList
	resourceList
	lists
)

func (l listKind) notification() (string, Params) {
	switch l {
	case toolList:
		return notifyToolsChanged, new(ToolListChangedParams)
	case promptList:
		return notifyPromptsChanged, new(PromptListChangedParams)
	}
	return notifyResourcesChanged, new(ResourceListChangedParams)
}

// announced reports whether capabilities promise news of l. Those that are silent
// about it may have been declared while it had entries.
func (l listKind) announced(c *ServerCapabilities) (promised, silent bool) {
	switch l {
	case toolList:
		return orZero(c.Tools).ListChanged, c.Tools == nil
	case promptList:
		return orZero(c.Prompts).ListChanged, c.Prompts == nil
	}
	return orZero(c.Resources).ListChanged, c.Resources == nil
}

const (
	// settleTime is how long a list must stay as it is before its change is announced,
	// so that a burst makes one notification. longestBurst bounds the delay.
	settleTime   = 10 * time.Millisecond
	longestBurst = time.Second
	// broadcastTime bounds a broadcast to a transport that may block.
	broadcastTime = 10 * time.Second
	// broadcastWait is how long its sender waits for one that does.
	broadcastWait = 50 * time.Millisecond
	// mostOverdue is how many broadcasts may wait for one such transport.
	mostOverdue = 1024
	// mostSubscriptions is how many resources one subscriber may follow.
	mostSubscriptions = 10_000
)

// A subscriber is a listen stream, or a legacy session that follows resources.
type subscriber struct {
	session *ServerSession
	ctx     context.Context // never ends; leads to the stream
	meta    Meta            // marks the stream's notifications; nil for a legacy session
	lists   [lists]bool

	// Guarded by the audience's mutex.
	uris map[string]bool
	// early holds what came before the stream's acknowledgment. It is nil after.
	early *[]news
	// unsent counts its broadcasts in the background, and lastSent ends with the latest.
	unsent   int
	lastSent chan struct{}
}

// news is one notification for many subscribers.
type news struct {
	method string
	params Params
}

// An audience is who wants to hear of changes on a server.
type audience struct {
	mu        sync.Mutex
	listeners map[*subscriber]bool
	followers map[string]map[*subscriber]bool // by URI
	pending   [lists]*burst
}

type burst struct {
	timer *time.Timer
	began time.Time
}

func (a *audience) addListener(sub *subscriber) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.listeners == nil {
		a.listeners = map[*subscriber]bool{}
	}
	a.listeners[sub] = true
}

func (a *audience) follow(sub *subscriber, uri string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(sub.uris) >= mostSubscriptions && !sub.uris[uri] {
		return jsonrpc2.Limitf("more than %d subscriptions to resources", mostSubscriptions)
	}
	if a.followers == nil {
		a.followers = map[string]map[*subscriber]bool{}
	}
	if a.followers[uri] == nil {
		a.followers[uri] = map[*subscriber]bool{}
	}
	if sub.uris == nil {
		sub.uris = map[string]bool{}
	}
	a.followers[uri][sub], sub.uris[uri] = true, true
	return nil
}

func (a *audience) unfollow(sub *subscriber, uri string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unfollowLocked(sub, uri)
}

func (a *audience) unfollowLocked(sub *subscriber, uri string) {
	delete(sub.uris, uri)
	if delete(a.followers[uri], sub); len(a.followers[uri]) == 0 {
		delete(a.followers, uri)
	}
}

func (a *audience) remove(sub *subscriber) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.listeners, sub)
	for uri := range sub.uris {
		a.unfollowLocked(sub, uri)
	}
}

// pick returns the subscribers among all that wanted accepts and that can be told n
// now. The others that it accepts will be told after their acknowledgment.
func (a *audience) pick(all func() map[*subscriber]bool, n news, wanted func(*subscriber) bool) []*subscriber {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(all())), func(sub *subscriber) bool {
		if !wanted(sub) {
			return true
		}
		if sub.early != nil && len(*sub.early) < mostSubscriptions {
			*sub.early = append(*sub.early, n)
		}
		return sub.early != nil
	})
}

func (a *audience) listenersOf(l listKind, n news, only *ServerSession) []*subscriber {
	return a.pick(func() map[*subscriber]bool { return a.listeners }, n, func(sub *subscriber) bool {
		return sub.lists[l] && (only == nil || sub.session == only)
	})
}

func (a *audience) followersOf(uri string, n news, only *ServerSession) []*subscriber {
	return a.pick(func() map[*subscriber]bool { return a.followers[uri] }, n, func(sub *subscriber) bool {
		return only == nil || sub.session == only && sub.meta != nil
	})
}

// listChanged announces a change once the list has settled.
func (s *Server) listChanged(l listKind) {
	if s.sessions.isEmpty() {
		return
	}
	a := &s.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	if b := a.pending[l]; b == nil {
		a.pending[l] = &burst{time.AfterFunc(settleTime, func() { s.announce(l) }), time.Now()}
	} else if time.Since(b.began) < longestBurst && b.timer.Stop() {
		b.timer.Reset(settleTime)
	}
}

func (s *Server) announce(l listKind) {
	s.audience.mu.Lock()
	s.audience.pending[l] = nil
	s.audience.mu.Unlock()
	ctx := context.Background()
	defer survive(ctx, s.opts.Logger) // Sending middleware runs here.
	if promised, silent := l.announced(s.capabilities()); !promised && !silent {
		return
	}
	var n news
	n.method, n.params = l.notification()
	subscribers := s.audience.listenersOf(l, n, nil)
	for _, ss := range s.sessions.all() {
		ss.mu.Lock()
		legacy := ss.handshaken && !ss.setup.Stateless
		ss.mu.Unlock()
		if legacy {
			subscribers = append(subscribers, ss.legacySubscriber())
		}
	}
	broadcast(ctx, subscribers, n)
}

// broadcast tells each subscriber, without letting a slow one hold up the rest. It
// returns early if ctx ends.
func broadcast(ctx context.Context, subscribers []*subscriber, n news) {
	var slow []chan struct{}
	for _, sub := range subscribers {
		if ctx.Err() != nil {
			return
		}
		if sub.session.setup.WatchesStalls {
			sub.tellOrLog(sub.ctx, n)
			continue
		}
		if done := sub.tellInBackground(n); done != nil {
			slow = append(slow, done)
		}
	}
	if len(slow) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, broadcastWait)
	defer cancel()
	for _, done := range slow {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// tellInBackground tells n after all earlier news. It returns a channel that is closed
// when that is over, or nil if sub is behind and so not worth waiting for.
func (sub *subscriber) tellInBackground(n news) chan struct{} {
	a, done := &sub.session.server.audience, make(chan struct{})
	a.mu.Lock()
	ahead, previous := sub.unsent, sub.lastSent
	if ahead >= mostOverdue {
		a.mu.Unlock()
		sub.session.owner().Trouble(sub.ctx, jsonrpc2.Limitf("dropped %s: %d notifications are unwritten", n.method, ahead))
		return nil
	}
	sub.unsent, sub.lastSent = ahead+1, done
	a.mu.Unlock()
	go func() {
		defer close(done)
		bounded, cancel := context.WithTimeout(sub.ctx, broadcastTime)
		defer cancel()
		if ahead > 0 {
			<-previous // Its bound ends before this one's.
		}
		sub.tellOrLog(bounded, n)
		a.mu.Lock()
		defer a.mu.Unlock()
		sub.unsent--
	}()
	if ahead > 0 {
		return nil
	}
	return done
}

func (sub *subscriber) tellOrLog(ctx context.Context, n news) {
	err := sub.tell(ctx, n)
	if err != nil && !errors.Is(err, jsonrpc2.ErrNoStream) && !sub.session.conn.Closing() {
		sub.session.owner().Trouble(ctx, fmt.Errorf("sending %s: %w", n.method, err))
	}
}

func (sub *subscriber) tell(ctx context.Context, n news) error {
	// Middleware may change what it is given, so each subscriber has its own params.
	params := withMeta(n.params, sub.meta)
	if update, ok := params.(*ResourceUpdatedNotificationParams); ok && sub.meta == nil {
		_, err := sub.session.sendRequest(ctx, n.method, &ServerRequest[*ResourceUpdatedNotificationParams]{Session: sub.session, Params: update})
		return err
	}
	if sub.meta != nil {
		params.GetMeta()[MetaKeySubscriptionID] = sub.meta[MetaKeySubscriptionID]
	}
	return sub.session.Notify(ctx, n.method, params)
}
