// Package redisstore is a [store.Store] on Redis or Valkey, version 7 or later, for
// any number of processes.
//
// What Redis forgets, the store forgets. For tasks to outlive a crash of Redis, run it
// with "appendonly yes", "appendfsync always" and "maxmemory-policy noeviction".
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/belay-mcp/belay/internal/option"
	"github.com/belay-mcp/belay/store"
)

// formatVersion is part of every key and channel. Each one there has been has a file
// in testdata. With P for "prefix:version:", the keys are:
//
//	P{collection:shard}r:key  hash    a record: revision, expires, due, owner, value
//	P{collection:shard}due    zset    entries by due time
//	P{collection:shard}owned  zset    entries in byte order
//	P{collection:shard}expiry zset    the entries of both, by expiry
//	P{g:group}l:name          stream  a log; entry n has the id 0-(n+2)
//	P{g:group}logs            zset    the keys of the group's logs, by expiry
//	P{bus}t:topic             shard channel
//
// An entry of an index is the owner's length, ":", the owner and the key. Names in
// front of the last are URL-escaped, so that none can pass for another or move a key
// out of its cluster slot.
const formatVersion = "1"

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// Prefix keeps apart the programs that share one Redis. Empty means "belay".
	Prefix string
	// Timeout is how long an operation may take before it fails with
	// [store.ErrUnavailable], whatever the client's own settings. Zero means two seconds,
	// and a negative value no limit but the client's and the context's.
	Timeout time.Duration
}

// A Store keeps records, logs and a bus in Redis. It must be closed.
type Store struct {
	client  redis.UniversalClient
	prefix  string
	timeout time.Duration
	bus     bus
}

var _ store.Store = (*Store)(nil)

// New returns a store that uses client, which may be that of one server, of Sentinel or
// of a cluster, and must not read from Redis replicas. It sends nothing, so it succeeds
// while Redis is down. opts may be nil.
func New(client redis.UniversalClient, opts *Options) *Store {
	o := cmp.Or(opts, new(Options))
	s := &Store{
		client:  client,
		prefix:  url.QueryEscape(cmp.Or(o.Prefix, "belay")) + ":" + formatVersion + ":",
		timeout: option.Timeout(o.Timeout, 2*time.Second),
	}
	s.bus.init(client, s.prefix+"{bus}")
	return s
}

// Close ends all subscriptions. It leaves the client open.
func (s *Store) Close() error {
	s.bus.close()
	return nil
}

// bounded runs op until ctx or the timeout ends. A client heeds deadlines only if it
// was told to, so op may be left to end by the client's own timeouts.
func bounded[T any](ctx context.Context, s *Store, op func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var r result
	if err := ctx.Err(); err != nil {
		return r.value, err
	}
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	done := make(chan result, 1)
	go func() {
		value, err := op(limited)
		done <- result{value, err}
	}()
	select {
	case r = <-done:
	case <-limited.Done():
		r.err = limited.Err()
	}
	switch {
	case r.err == nil:
	case ctx.Err() != nil:
		r.err = ctx.Err()
	case errors.Is(r.err, redis.Nil):
		r.err = store.ErrNotFound
	case limited.Err() != nil:
		r.err = fmt.Errorf("%w: Redis did not answer within %v (Options.Timeout)", store.ErrUnavailable, s.timeout)
	default:
		r.err = fmt.Errorf("%w: %w", store.ErrUnavailable, r.err)
	}
	return r.value, r.err
}

// once is a command that the client must not send again when its reply is lost. A
// second Append would add a second entry, and a second Put conflict with the first.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// A script is Lua that Redis runs as one step.
type script struct{ source, hash string }

func newScript(source string) script { return script{source, redis.NewScript(source).Hash()} }

// run returns the script's reply. A reply of false is [store.ErrNotFound].
func (s *Store) run(ctx context.Context, sc script, keys []string, args ...any) (*redis.Cmd, error) {
	send := func(ctx context.Context, verb, body string) (*redis.Cmd, error) {
		all := append(make([]any, 0, 3+len(keys)+len(args)), verb, body, len(keys))
		for _, key := range keys {
			all = append(all, key)
		}
		cmd := redis.NewCmd(ctx, append(all, args...)...)
		cmd.SetFirstKeyPos(3)
		return cmd, s.client.Process(ctx, once{cmd})
	}
	return bounded(ctx, s, func(ctx context.Context) (*redis.Cmd, error) {
		cmd, err := send(ctx, "evalsha", sc.hash)
		if redis.HasErrorPrefix(err, "NOSCRIPT") {
			return send(ctx, "eval", sc.source)
		}
		return cmd, err
	})
}

// prelude begins the scripts that deal in expiry.
const prelude = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function outlive(key, expires)
	if redis.call('PEXPIRETIME', key) < tonumber(expires) then redis.call('PEXPIREAT', key, expires) end
end
`
