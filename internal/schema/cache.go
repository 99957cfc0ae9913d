package schema

import "sync"

// The limits of each cache. Size is counted in bytes of encoded schema.
const (
	maxCached     = 8192
	maxCachedSize = 4 << 20
)

// A cache holds schemas up to the limits. When full it evicts at random, which
// keeps some hits for a program that cycles through more schemas than fit.
type cache[K comparable] struct {
	mu      sync.RWMutex
	entries map[K]*Schema
	size    int
}

func (c *cache[K]) get(key K) *Schema {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

// put returns the schema to use for key: s, unless another got there first.
func (c *cache[K]) put(key K, s *Schema) *Schema {
	if len(s.encoded) > maxCachedSize {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.entries[key]; first != nil {
		return first
	}
	c.size += len(s.encoded)
	for k, old := range c.entries {
		if len(c.entries) < maxCached && c.size <= maxCachedSize {
			break
		}
		delete(c.entries, k)
		c.size -= len(old.encoded)
	}
	if c.entries == nil {
		c.entries = map[K]*Schema{}
	}
	c.entries[key] = s
	return s
}
