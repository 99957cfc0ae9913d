package mcpproxy

import (
	"context"

	"github.com/belay-mcp/belay/mcp"
)

func (n *line) announceAll() {
	for _, k := range []listKind{toolList, promptList, resourceList} {
		n.announce(k)
	}
}

// announce tells those who use the line that a list has changed.
func (n *line) announce(k listKind) {
	if n.owner != nil {
		n.up.undelivered(kinds[k].changed, n.owner.announce(promptly(n.life), k))
		return
	}
	p := n.up.proxy
	for ss := range p.server.Sessions() {
		var err error
		if c := p.clientOf(ss); c == nil {
			err = announceOnStreams(promptly(n.life), ss, k)
		} else if n.up.Shared {
			err = c.announce(promptly(n.life), k)
		}
		n.up.undelivered(kinds[k].changed, err)
	}
}

func (c *client) announce(ctx context.Context, k listKind) error {
	select {
	case <-c.ready:
		if !speaksModern(c.session) {
			return c.session.Notify(ctx, kinds[k].changed, nil)
		}
	default:
	}
	return announceOnStreams(ctx, c.session, k)
}

func announceOnStreams(ctx context.Context, ss *mcp.ServerSession, k listKind) error {
	switch k {
	case toolList:
		return ss.NotifyToolListChanged(ctx, nil)
	case promptList:
		return ss.NotifyPromptListChanged(ctx, nil)
	}
	return ss.NotifyResourceListChanged(ctx, nil)
}
