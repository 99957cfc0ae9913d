package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// A Feature is one thing that a server offers, as [ServerOptions.Filter] sees it.
// One of its pointers is set, to a value that must not be changed.
type Feature struct {
	// Name is the tool's or prompt's name, the resource's URI or the URI template.
	Name string
	// Tool, Prompt, Resource or ResourceTemplate is the feature itself.
	Tool             *Tool
	Prompt           *Prompt
	Resource         *Resource
	ResourceTemplate *ResourceTemplate
}

// An entry is a feature with its handler.
type entry interface {
	comparable
	key() string
	feature() Feature
}

// A catalog holds the entries of one kind. It is guarded by its server's mutex.
type catalog[E entry] struct {
	byKey map[string]E
	// sorted is built by the first reader after a change, and then never changed.
	sorted atomic.Pointer[[]E]
}

func (c *catalog[E]) len() int { return len(c.byKey) }

func (c *catalog[E]) put(e E) {
	if c.byKey == nil {
		c.byKey = map[string]E{}
	}
	c.byKey[e.key()] = e
	c.sorted.Store(nil)
}

func (c *catalog[E]) takeOver(from *catalog[E]) {
	c.byKey = maps.Clone(from.byKey)
	c.sorted.Store(nil)
}

func addEntry[E entry](s *Server, c *catalog[E], e E, changed listKind) {
	s.mu.Lock()
	c.put(e)
	s.mu.Unlock()
	s.listChanged(changed)
}

func removeEntries[E entry](s *Server, c *catalog[E], keys []string, changed listKind) {
	s.mu.Lock()
	before := c.len()
	for _, key := range keys {
		delete(c.byKey, key)
	}
	removed := c.len() < before
	if removed {
		c.sorted.Store(nil)
	}
	s.mu.Unlock()
	if removed {
		s.listChanged(changed)
	}
}

func sortedEntries[E entry](s *Server, c *catalog[E]) []E {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if sorted := c.sorted.Load(); sorted != nil {
		return *sorted
	}
	sorted := slices.SortedFunc(maps.Values(c.byKey), func(a, b E) int { return strings.Compare(a.key(), b.key()) })
	c.sorted.Store(&sorted)
	return sorted
}

func lookUp[E entry](s *Server, c *catalog[E], key string) (E, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := c.byKey[key]
	return e, ok
}

// visible reports whether e exists for the caller of req.
func visible[E entry](ctx context.Context, s *Server, req Request, e E) bool {
	return s.opts.Filter == nil || s.opts.Filter(ctx, req, e.feature())
}

// find returns the entry under key, if it exists for the caller of req.
func find[E entry](ctx context.Context, s *Server, req Request, c *catalog[E], key string) (E, bool) {
	e, ok := lookUp(s, c, key)
	return e, ok && visible(ctx, s, req, e)
}

// A cursor is the last key of the page before, so it stays good when the list changes.
const cursorPrefix = "after:"

func encodeCursor(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(cursorPrefix + key))
}

func decodeCursor(cursor string) (key string, err error) {
	text, err := base64.RawURLEncoding.Strict().DecodeString(cursor)
	key, ok := strings.CutPrefix(string(text), cursorPrefix)
	if err != nil || !ok {
		return "", invalidParams("invalid params: not a cursor of this server")
	}
	return key, nil
}

// page returns the entries after cursor that the caller of req may see, and the
// cursor of the next page.
func page[E entry](ctx context.Context, s *Server, req Request, c *catalog[E], cursor string) (entries []E, next string, err error) {
	entries = sortedEntries(s, c)
	if cursor != "" {
		key, err := decodeCursor(cursor)
		if err != nil {
			return nil, "", err
		}
		at, found := slices.BinarySearchFunc(entries, key, func(e E, key string) int { return strings.Compare(e.key(), key) })
		if found {
			at++
		}
		entries = entries[at:]
	}
	size := cmp.Or(s.opts.PageSize, DefaultPageSize)
	if s.opts.Filter != nil {
		var shown []E
		for _, e := range entries {
			if visible(ctx, s, req, e) {
				if shown = append(shown, e); len(shown) > size {
					break
				}
			}
		}
		entries = shown
	}
	if len(entries) > size {
		return entries[:size], encodeCursor(entries[size-1].key()), nil
	}
	return entries, "", nil
}

// cacheHints completes the hints that a handler gave.
func (s *Server) cacheHints(ctx context.Context, req Request, c Cacheable) Cacheable {
	if s.opts.SetCacheable != nil {
		s.opts.SetCacheable(ctx, req, &c)
	}
	if s.opts.Filter != nil {
		c.CacheScope = "private"
	}
	return Cacheable{TTLMs: max(c.TTLMs, 0), CacheScope: cmp.Or(c.CacheScope, req.GetExtra().defaultCacheScope())}
}
