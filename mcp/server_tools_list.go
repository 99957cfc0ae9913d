package mcp

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/internal/schema"
)

// A toolEntry is a tool on a server.
type toolEntry struct {
	// tool lacks the schemas that were inferred. They are input and output, which
	// are otherwise nil.
	tool          *Tool
	input, output *schema.Schema
	handler       ToolHandler
	headers       []paramHeader

	// Inferred schemas are shared, so user code gets copies, when it first looks.
	showOnce sync.Once
	shown    *Tool

	modern, legacy atomic.Pointer[encodedTool]
}

type encodedTool struct {
	rev  revision
	text []byte
}

func (e *toolEntry) key() string      { return e.tool.Name }
func (e *toolEntry) feature() Feature { return Feature{Name: e.tool.Name, Tool: e.show()} }

// show returns the tool as user code sees it.
func (e *toolEntry) show() *Tool {
	e.showOnce.Do(func() {
		e.shown = e.tool
		if e.input != nil || e.output != nil {
			e.shown = e.withSchemas(func(s *schema.Schema) any { return s.Document() })
		}
	})
	return e.shown
}

func (e *toolEntry) withSchemas(form func(*schema.Schema) any) *Tool {
	t := *e.tool
	if e.input != nil {
		t.InputSchema = form(e.input)
	}
	if e.output != nil {
		t.OutputSchema = form(e.output)
	}
	return &t
}

// encoded returns the tool's JSON in rev, which it keeps.
func (e *toolEntry) encoded(rev revision) ([]byte, error) {
	slot := &e.legacy
	if rev.modern() {
		slot = &e.modern
	}
	if kept := slot.Load(); kept != nil && kept.rev == rev {
		return kept.text, nil
	}
	enc := newObject()
	enc.tool(e.withSchemas(func(s *schema.Schema) any { return s }), func(v any) {
		if inferred, ok := v.(*schema.Schema); ok {
			enc.raw(inferred.JSON())
		} else {
			enc.schema(v)
		}
	})
	text, err := enc.finishValue()
	if err == nil {
		text, err = messageShapes.tool.fit(text, rev)
	}
	if err == nil {
		slot.Store(&encodedTool{rev, text})
	}
	return text, err
}

// A toolPage is the entries behind a list result.
type toolPage struct {
	entries []*toolEntry
	rev     revision
	// seen says that middleware has the result, and may change anything in it.
	seen bool

	// The rest of the result, and all of it as JSON once a final page has been sent.
	hints Cacheable
	next  string
	sent  atomic.Pointer[[]byte]
}

// pageLike returns the page that was last listed if it equals p, and otherwise p.
// Most clients ask for the same one.
func (s *Server) pageLike(p *toolPage) *toolPage {
	if p.seen {
		return p
	}
	last := s.lastToolPage.Load()
	if last != nil && last.rev == p.rev && last.hints == p.hints && last.next == p.next && slices.Equal(last.entries, p.entries) {
		return last
	}
	s.lastToolPage.Store(p)
	return p
}

// isFinal reports whether the page's kept encodings are what is to be sent.
func (p *toolPage) isFinal() bool { return p != nil && !p.seen }

// write appends the elements of a list of tools. Where middleware has had them, it
// still uses the kept encoding of each schema that is as it was.
func (p *toolPage) write(e *encoder, tools []*Tool) {
	if p.isFinal() {
		for _, entry := range p.entries {
			text, err := entry.encoded(p.rev)
			if e.raw(text); err != nil {
				e.fail(err)
			}
		}
		return
	}
	var rest []*toolEntry
	if p != nil {
		rest = p.entries
	}
	var origin *toolEntry
	writeSchema := func(v any) {
		if doc, ok := v.(*jsonschema.Schema); ok && doc != nil && origin != nil {
			for _, inferred := range []*schema.Schema{origin.input, origin.output} {
				if inferred != nil && inferred.Matches(doc) {
					e.raw(inferred.JSON())
					return
				}
			}
		}
		e.schema(v)
	}
	for _, t := range tools {
		// Both lists are sorted, unless middleware has reordered its own.
		for origin = nil; t != nil && len(rest) > 0 && rest[0].key() <= t.Name; rest = rest[1:] {
			origin = rest[0]
		}
		e.tool(t, writeSchema)
	}
}

func (s *Server) listTools(ctx context.Context, req *ListToolsRequest) (*ListToolsResult, error) {
	entries, next, err := page(ctx, s, req, &s.tools, orZero(req.Params).Cursor)
	if err != nil {
		return nil, err
	}
	res := &ListToolsResult{Cacheable: s.cacheHints(ctx, req, Cacheable{}), NextCursor: next}
	res.source = s.pageLike(&toolPage{
		entries: entries, rev: req.Session.replyRevision(ctx), seen: s.hooks.receiving.Load() != nil,
		hints: res.Cacheable, next: next,
	})
	if res.source.seen {
		res.Tools = mapped(entries, (*toolEntry).show)
	}
	return res, nil
}
