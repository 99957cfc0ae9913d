package redisstore

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/internal/unixms"
)

// shards is how many cluster slots a collection is spread over. A record shares its
// slot with the indexes of its shard, so that one script changes them together.
const shards = 16

func (s *Store) shard(collection string, n uint32) string {
	return s.prefix + "{" + url.QueryEscape(collection) + ":" + strconv.Itoa(int(n)) + "}"
}

func (s *Store) shardOf(collection, key string) string {
	return s.shard(collection, crc32.ChecksumIEEE([]byte(key))%shards)
}

// recordKeys are the KEYS of the scripts below.
func recordKeys(shard, key string) []string {
	return []string{shard + "r:" + key, shard + "due", shard + "owned", shard + "expiry"}
}

func ownerMark(owner string) string { return strconv.Itoa(len(owner)) + ":" + owner }

const indexes = `
local record, due, owned, expiry = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local function unlist(entry)
	for i = 2, 4 do redis.call('ZREM', KEYS[i], entry) end
end
`

// Redis expires a record but not its entries, so each write that lists one unlists a
// few whose time has passed.
var putScript = newScript(prelude + indexes + `
local entry, revision, expires, dueAt, owner = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local old = redis.call('HMGET', record, 'revision', 'due')
if (old[1] or '0') ~= revision then return 0 end
redis.call('HSET', record, 'revision', revision + 1, 'expires', expires, 'due', dueAt, 'owner', owner, 'value', ARGV[6])
redis.call('PEXPIREAT', record, expires)
if dueAt == '0' and old[2] and old[2] ~= '0' then unlist(entry) end
if dueAt == '0' and owner == '' then return 1 end

for _, stale in ipairs(redis.call('ZRANGE', expiry, '-inf', now - 1, 'BYSCORE', 'LIMIT', 0, 8)) do unlist(stale) end
local function list(index, score)
	redis.call('ZADD', index, score, entry)
	outlive(index, expires)
end
list(expiry, expires)
if dueAt ~= '0' then list(due, dueAt) end
if owner ~= '' then list(owned, 0) end
return 1`)

var deleteScript = newScript(indexes + `
local owner = redis.call('HGET', record, 'owner')
if owner then unlist(#owner .. ':' .. owner .. ARGV[1]) end
return redis.call('DEL', record)`)

// findScript gets the key of a record without its last part. It returns six strings
// for each record, and unlists the entries that it finds to have none.
var findScript = newScript(indexes + `
local by, from, to, limit = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local index = by == 'BYSCORE' and due or owned
local found, count = {}, 0
while count < limit do
	local entries = redis.call('ZRANGE', index, from, to, by, 'LIMIT', count, limit - count)
	if #entries == 0 then break end
	for _, entry in ipairs(entries) do
		local size, rest = string.match(entry, '^(%d+):(.*)$')
		local owner, key = string.sub(rest, 1, size), string.sub(rest, size + 1)
		local r = redis.call('HMGET', record .. key, 'revision', 'expires', 'due', 'owner', 'value')
		if r[4] ~= owner then
			unlist(entry)
		elseif index == due and r[3] == '0' then
			redis.call('ZREM', due, entry)
		else
			count = count + 1
			table.insert(found, key)
			for _, field in ipairs(r) do table.insert(found, field) end
		end
	end
end
return found`)

// Get implements [store.Records].
func (s *Store) Get(ctx context.Context, collection, key string) (store.Record, error) {
	reply, err := bounded(ctx, s, func(ctx context.Context) ([]any, error) {
		return s.client.HMGet(ctx, s.shardOf(collection, key)+"r:"+key, "revision", "expires", "due", "owner", "value").Result()
	})
	if err != nil {
		return store.Record{}, err
	}
	fields := []string{key}
	for _, field := range reply {
		if text, ok := field.(string); ok {
			fields = append(fields, text)
		}
	}
	if len(fields) == 1 {
		return store.Record{}, store.ErrNotFound
	}
	return parseRecord(fields)
}

// Put implements [store.Records].
func (s *Store) Put(ctx context.Context, collection string, r store.Record) error {
	reply, err := s.run(ctx, putScript, recordKeys(s.shardOf(collection, r.Key), r.Key),
		ownerMark(r.Owner)+r.Key, r.Revision, unixms.Of(r.Expires), unixms.Of(r.Due), r.Owner, string(r.Value))
	if err == nil && reply.Val() != int64(1) {
		return store.ErrConflict
	}
	return err
}

// Delete implements [store.Records].
func (s *Store) Delete(ctx context.Context, collection, key string) error {
	_, err := s.run(ctx, deleteScript, recordKeys(s.shardOf(collection, key), key), key)
	return err
}

// Due implements [store.Records].
func (s *Store) Due(ctx context.Context, collection string, now time.Time, limit int) ([]store.Record, error) {
	return s.find(ctx, collection, "BYSCORE", "-inf", strconv.FormatInt(unixms.Of(now), 10), limit,
		func(a, b store.Record) int { return a.Due.Compare(b.Due) })
}

// Owned implements [store.Records].
func (s *Store) Owned(ctx context.Context, collection, owner, after string, limit int) ([]store.Record, error) {
	mark := "(" + ownerMark(owner)
	return s.find(ctx, collection, "BYLEX", mark+after, mark+"\xff", limit, // No UTF-8 has that byte.
		func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
}

// find asks every shard for a range of an index, and merges the answers.
func (s *Store) find(ctx context.Context, collection, by, from, to string, limit int, compare func(a, b store.Record) int) ([]store.Record, error) {
	var found [shards][]store.Record
	var errs [shards]error
	var wg sync.WaitGroup
	for n := range uint32(shards) {
		wg.Go(func() { found[n], errs[n] = s.findIn(ctx, s.shard(collection, n), by, from, to, limit) })
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	all := slices.Concat(found[:]...)
	slices.SortFunc(all, compare)
	return all[:min(len(all), max(limit, 0))], nil
}

func (s *Store) findIn(ctx context.Context, shard, by, from, to string, limit int) ([]store.Record, error) {
	const most = 1 << 30 // Lua would write a larger number with an exponent.
	reply, err := s.run(ctx, findScript, recordKeys(shard, ""), by, from, to, min(limit, most))
	if err != nil {
		return nil, err
	}
	texts, err := reply.StringSlice()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	var records []store.Record
	for fields := range slices.Chunk(texts, recordFields) {
		r, err := parseRecord(fields)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

const recordFields = 6

var errDamaged = errors.New("redisstore: Redis holds a damaged value")

// parseRecord takes a key, revision, expiry, due time, owner and value.
func parseRecord(fields []string) (store.Record, error) {
	if len(fields) != recordFields {
		return store.Record{}, errDamaged
	}
	var numbers [3]int64
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.ParseInt(fields[1+i], 10, 64); err != nil {
			return store.Record{}, fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	return store.Record{
		Key: fields[0], Revision: numbers[0], Expires: unixms.Time(numbers[1]), Due: unixms.Time(numbers[2]),
		Owner: fields[4], Value: []byte(fields[5]),
	}, nil
}
