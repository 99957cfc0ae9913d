package mcpproxy

import (
	"context"
	"slices"

	"github.com/yosida95/uritemplate/v3"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// route returns the line to the upstream that has name. If only one could have it,
// that one is left to say whether it does.
func (c *caller) route(ctx context.Context, k listKind, name string) (*line, error) {
	possible := slices.DeleteFunc(slices.Clone(c.lines), func(n *line) bool {
		_, ok := n.up.localName(k, name)
		return !ok
	})
	if len(possible) > 1 {
		for _, n := range possible {
			n.start(c)
		}
		possible = slices.DeleteFunc(possible, func(n *line) bool {
			l, err := n.current(ctx, c)
			return err == nil && !k.offeredIn(l.offers)
		})
	}
	if len(possible) == 1 {
		return possible[0], nil
	}
	found := c.search(ctx, possible, k, name)
	if found == nil {
		// An upstream need not announce that its lists have changed.
		c.catalogs(ctx, possible, k)
		if k == resourceList {
			c.catalogs(ctx, possible, templateList)
		}
		found = c.search(ctx, possible, k, name)
	}
	switch {
	case found != nil:
		return found, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case k == resourceList:
		return nil, mcp.ResourceNotFoundError(name)
	}
	return nil, errorf(jsonrpc.CodeInvalidParams, "unknown %s %q", kinds[k].noun, name)
}

// search returns the first line that lists name, or else has a template for it.
func (c *caller) search(ctx context.Context, lines []*line, k listKind, name string) *line {
	for _, n := range lines {
		local, _ := n.up.localName(k, name)
		if l := n.peek(); l != nil && l.cached(ctx, k).has[local] {
			return n
		}
	}
	matches := func(t *uritemplate.Template) bool { return t.Regexp().MatchString(name) }
	for _, n := range lines {
		if l := n.peek(); l != nil && k == resourceList && slices.ContainsFunc(l.cached(ctx, templateList).templates, matches) {
			return n
		}
	}
	return nil
}
