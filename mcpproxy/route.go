package mcpproxy

import (
	"context"
	"slices"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"github.com/belay-mcp/belay/internal/raw"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// catalogs fetches a list from each line at once. That of a line which is down is empty.
func (c *caller) catalogs(ctx context.Context, lines []*line, k listKind) []*catalog {
	all := make([]*catalog, len(lines))
	var fetched sync.WaitGroup
	for i, n := range lines {
		all[i] = new(catalog)
		fetched.Go(func() {
			// A line logs why it is down, and fresh why a list is missing.
			_ = n.use(ctx, c, func(l *link) error {
				if all[i] = l.fresh(ctx, k); l.open.Err() != nil {
					return mcp.ErrNotDelivered // Or as good as: it is safe to ask again.
				}
				return nil
			})
		})
	}
	fetched.Wait()
	return all
}

// list joins all pages of all upstreams into one.
func (c *caller) list(ctx context.Context, k listKind, hasCursor bool) (mcp.Result, error) {
	if hasCursor {
		return nil, errorf(jsonrpc.CodeInvalidParams, "invalid cursor")
	}
	array, taken := []byte{'['}, map[string]bool{}
	for _, catalog := range c.catalogs(ctx, c.lines, k) {
		for _, e := range catalog.entries {
			if taken[e.name] {
				continue
			}
			if len(taken) > 0 {
				array = append(array, ',')
			}
			array, taken[e.name] = append(array, e.object...), true
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	result := raw.Members{kinds[k].member: append(array, ']')}
	forbidCaching(result)
	return &raw.Result{JSON: raw.With(nil, result)}, nil
}

// forbidCaching adds the hints that a modern client needs. The server leaves them
// out for a legacy one.
func forbidCaching(result raw.Members) {
	result["ttlMs"], result["cacheScope"] = []byte("0"), raw.Quote("private")
}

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
