package mcpproxy

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// mostSubscriptions is how many resources one line may follow.
const mostSubscriptions = 10_000

// subscriptions are the resources that a line follows, and for whom.
type subscriptions struct {
	// turn is held while the upstream is told of a change, so that it hears them in order.
	turn chan struct{}

	mu sync.Mutex
	// byURI counts each session's subscriptions: a modern one can have many streams.
	byURI map[string]map[*mcp.ServerSession]int
}

func (s *subscriptions) inTurn(ctx context.Context, f func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// count changes how often ss follows uri, and returns how many sessions did before
// and do now.
func (s *subscriptions) count(uri string, ss *mcp.ServerSession, change func(int) int) (before, now int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURI == nil {
		s.byURI = map[string]map[*mcp.ServerSession]int{}
	}
	if s.byURI[uri] == nil {
		s.byURI[uri] = map[*mcp.ServerSession]int{}
	}
	followers := s.byURI[uri]
	before = len(followers)
	if followers[ss] = change(followers[ss]); followers[ss] <= 0 {
		delete(followers, ss)
	}
	if len(followers) == 0 {
		delete(s.byURI, uri)
	}
	return before, len(followers)
}

// uris returns those that ss follows, or that anyone does if it is nil.
func (s *subscriptions) uris(ss *mcp.ServerSession) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.byURI)), func(uri string) bool { return ss != nil && s.byURI[uri][ss] == 0 })
}

func (s *subscriptions) followers(uri string) []*mcp.ServerSession {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.byURI[uri]))
}

func (s *subscriptions) full(uri string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byURI) >= mostSubscriptions && s.byURI[uri] == nil
}

// The changes that count takes.
func oneMore(n int) int { return n + 1 }
func oneLess(n int) int { return n - 1 }
func once(int) int      { return 1 }
func never(int) int     { return 0 }

func (p *Proxy) subscribe(ctx context.Context, req *mcp.SubscribeRequest) error {
	c, uri := p.callerOf(req), req.Params.URI
	add := oneMore
	if !c.modern {
		if add = once; c.client == nil {
			return errorf(jsonrpc.CodeInvalidRequest, "a legacy client needs a session to subscribe")
		}
	}
	n, err := c.route(ctx, resourceList, uri)
	if err != nil {
		return err
	}
	s := &n.following
	err = n.use(ctx, c, func(l *link) error {
		return s.inTurn(ctx, func() error {
			if s.full(uri) {
				return downError{jsonrpc2.Limitf("it has %d subscriptions already", mostSubscriptions)}
			}
			if before, _ := s.count(uri, c.session, add); before > 0 {
				return nil
			}
			err := l.subscribe(ctx, uri)
			if err != nil {
				s.count(uri, c.session, never)
			}
			return err
		})
	})
	if err != nil {
		return n.up.explain(ctx, c, err)
	}
	return nil
}

func (l *link) subscribe(ctx context.Context, uri string) error {
	ctx, cancel := context.WithTimeout(ctx, l.up.proxy.opts.ListTimeout)
	defer cancel()
	return l.session.Subscribe(ctx, &mcp.SubscribeParams{URI: uri})
}

func (p *Proxy) unsubscribe(_ context.Context, req *mcp.UnsubscribeRequest) error {
	for _, n := range p.callerOf(req).lines {
		n.unfollow(req.Params.URI, req.Session, oneLess)
	}
	return nil
}

func (n *line) dropFollower(ss *mcp.ServerSession) {
	for _, uri := range n.following.uris(ss) {
		n.unfollow(uri, ss, never)
	}
}

// unfollow cannot fail: if the upstream is not told, its news reaches nobody.
func (n *line) unfollow(uri string, ss *mcp.ServerSession, change func(int) int) {
	s := &n.following
	if before, now := s.count(uri, ss, change); before == 0 || now > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(n.life, n.up.proxy.opts.ListTimeout)
	defer cancel()
	err := s.inTurn(ctx, func() error {
		if l := n.peek(); l != nil && len(s.followers(uri)) == 0 {
			return l.session.Unsubscribe(ctx, &mcp.UnsubscribeParams{URI: uri})
		}
		return nil
	})
	if err != nil && n.life.Err() == nil {
		n.up.warn("unsubscribing failed", err)
	}
}

// resubscribe asks a new link for all that the one before it followed.
func (n *line) resubscribe(l *link) {
	for _, uri := range n.following.uris(nil) {
		if err := l.subscribe(l.open, uri); err != nil && l.open.Err() == nil {
			n.up.warn("subscribing again failed", err)
		}
	}
}

func (n *line) resourceUpdated(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) {
	update := &mcp.ResourceUpdatedNotificationParams{Meta: endToEnd(req.Params.Meta), URI: req.Params.URI}
	followers := n.following.followers(update.URI)
	if len(followers) == 0 && n.owner != nil && n.up.allows(resourceList, update.URI) {
		followers = append(followers, n.owner.session) // It may be part of a resource that is followed.
	}
	for _, ss := range followers {
		if speaksModern(ss) {
			n.up.undelivered(notifyUpdated, ss.NotifyResourceUpdated(promptly(n.life), update))
		} else {
			n.up.undelivered(notifyUpdated, ss.Notify(promptly(n.life), notifyUpdated, update))
		}
	}
}
