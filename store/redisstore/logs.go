package redisstore

import (
	"context"
	"fmt"
	"net/url"

	"github.com/belay-mcp/belay/store"
)

// logKeys are the KEYS of the scripts below: the log and its group.
func (s *Store) logKeys(log store.Log) []string {
	slot := s.prefix + "{g:" + url.QueryEscape(log.Group) + "}"
	return []string{slot + "l:" + log.Name, slot + "logs"}
}

const renewal = prelude + `
local log, group = KEYS[1], KEYS[2]
local function renew(ttl)
	local expires = now + ttl
	redis.call('PEXPIREAT', log, expires)
	redis.call('ZADD', group, expires, log)
	outlive(group, expires)
end
`

// An empty stream is made by adding an entry and keeping none. That spends the id 0-1.
var openScript = newScript(renewal + `
if redis.call('EXISTS', log) == 0 then redis.call('XADD', log, 'MAXLEN', 0, '0-1', 'e', '') end
redis.call('ZREMRANGEBYSCORE', group, '-inf', now - 1)
renew(ARGV[1])
return 1`)

var appendScript = newScript(renewal + `
local id = redis.call('XADD', log, 'NOMKSTREAM', 'MAXLEN', ARGV[2], '0-*', 'e', ARGV[3])
if not id then return false end
renew(ARGV[1])
return string.sub(id, 3) - 2`)

var readScript = newScript(`
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
local entries = redis.call('XRANGE', KEYS[1], ARGV[1], '+')
if #entries > 0 and entries[1][1] ~= ARGV[1] then return false end
for i, entry in ipairs(entries) do entries[i] = entry[2][2] end
return entries`)

var dropScript = newScript(`
for _, log in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do redis.call('UNLINK', log) end
return redis.call('UNLINK', KEYS[2])`)

// Open implements [store.Logs].
func (s *Store) Open(ctx context.Context, log store.Log, keep store.Retention) error {
	_, err := s.run(ctx, openScript, s.logKeys(log), keep.TTL.Milliseconds())
	return err
}

// Append implements [store.Logs].
func (s *Store) Append(ctx context.Context, log store.Log, entry []byte, keep store.Retention) (int, error) {
	reply, err := s.run(ctx, appendScript, s.logKeys(log), keep.TTL.Milliseconds(), max(keep.Entries, 1), string(entry))
	if err != nil {
		return 0, err
	}
	return reply.Int()
}

// Read implements [store.Logs].
func (s *Store) Read(ctx context.Context, log store.Log, from int) ([][]byte, error) {
	if from < 0 {
		return nil, store.ErrNotFound
	}
	reply, err := s.run(ctx, readScript, s.logKeys(log), fmt.Sprint("0-", uint64(from)+2))
	if err != nil {
		return nil, err
	}
	texts, err := reply.StringSlice()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	entries := make([][]byte, len(texts))
	for i, text := range texts {
		entries[i] = []byte(text)
	}
	return entries, nil
}

// Drop implements [store.Logs].
func (s *Store) Drop(ctx context.Context, group string) error {
	_, err := s.run(ctx, dropScript, s.logKeys(store.Log{Group: group}))
	return err
}
