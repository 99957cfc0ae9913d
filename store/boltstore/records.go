package boltstore

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/internal/unixms"
)

// Get implements [store.Records].
func (s *Store) Get(ctx context.Context, collection, name string) (r store.Record, err error) {
	err = s.view(ctx, func(t *txn) error {
		r, err = t.liveRecord(collection, name)
		r.Value = bytes.Clone(r.Value)
		return err
	})
	return r, err
}

// Put implements [store.Records].
func (s *Store) Put(ctx context.Context, collection string, r store.Record) error {
	if err := checkSizes(r.Value, collection, r.Key, r.Owner); err != nil {
		return err
	}
	head := key{}.number(r.Revision + 1).number(unixms.Of(r.Expires)).number(unixms.Of(r.Due)).text(r.Owner)
	value := append(head.clipped(), r.Value...)
	return s.update(ctx, func(t *txn) error {
		old, err := t.liveRecord(collection, r.Key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if old.Revision != r.Revision {
			return store.ErrConflict
		}
		id := recordKey(collection, r.Key)
		t.removeRecord(id)
		t.put(bucketRecords, id, value)
		for bucket, k := range indexKeys(collection, r) {
			t.put(bucket, k, nil)
		}
		return nil
	})
}

// Delete implements [store.Records].
func (s *Store) Delete(ctx context.Context, collection, name string) error {
	return s.update(ctx, func(t *txn) error {
		t.removeRecord(recordKey(collection, name))
		return nil
	})
}

// Due implements [store.Records].
func (s *Store) Due(ctx context.Context, collection string, now time.Time, limit int) (found []store.Record, err error) {
	err = s.view(ctx, func(t *txn) error {
		for suffix := range t.scan(bucketDue, key{}.text(collection), nil) {
			if len(suffix) < 8 {
				return errDamaged
			}
			if len(found) >= limit || numberAt(suffix, 0) > unixms.Of(now) {
				break
			}
			if found, err = t.appendLive(found, collection, string(suffix[8:])); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

// Owned implements [store.Records].
func (s *Store) Owned(ctx context.Context, collection, owner, after string, limit int) (found []store.Record, err error) {
	err = s.view(ctx, func(t *txn) error {
		for name := range t.scan(bucketOwned, key{}.text(collection).text(owner), []byte(after+"\x00")) {
			if len(found) >= limit {
				break
			}
			if found, err = t.appendLive(found, collection, string(name)); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

func recordKey(collection, name string) key { return key{}.text(collection).rest(name) }

// indexKeys returns the keys that lead to a record, by bucket.
func indexKeys(collection string, r store.Record) map[string]key {
	keys := map[string]key{bucketExpiry: expiryKey(unixms.Of(r.Expires), kindRecord, recordKey(collection, r.Key))}
	if !r.Due.IsZero() {
		keys[bucketDue] = key{}.text(collection).number(unixms.Of(r.Due)).rest(r.Key)
	}
	if r.Owner != "" {
		keys[bucketOwned] = key{}.text(collection).text(r.Owner).rest(r.Key)
	}
	return keys
}

// decodeRecord returns a record whose Value is part of b.
func decodeRecord(name string, b []byte) (store.Record, error) {
	const numbers = 3 * 8
	if b == nil {
		return store.Record{}, store.ErrNotFound
	}
	owner, value, ok := cutText(b[min(numbers, len(b)):])
	if !ok {
		return store.Record{}, errDamaged
	}
	return store.Record{
		Key: name, Revision: numberAt(b, 0), Expires: unixms.Time(numberAt(b, 1)), Due: unixms.Time(numberAt(b, 2)), Owner: owner, Value: value,
	}, nil
}

func (t *txn) liveRecord(collection, name string) (store.Record, error) {
	r, err := decodeRecord(name, t.get(bucketRecords, recordKey(collection, name)))
	if err == nil && unixms.Of(r.Expires) <= t.now {
		return store.Record{}, store.ErrNotFound
	}
	return r, err
}

func (t *txn) appendLive(records []store.Record, collection, name string) ([]store.Record, error) {
	r, err := t.liveRecord(collection, name)
	if errors.Is(err, store.ErrNotFound) {
		return records, nil
	}
	r.Value = bytes.Clone(r.Value)
	return append(records, r), err
}

func (t *txn) removeRecord(id key) {
	collection, name, _ := cutText(id)
	if r, err := decodeRecord(string(name), t.get(bucketRecords, id)); err == nil {
		for bucket, k := range indexKeys(collection, r) {
			t.delete(bucket, k)
		}
	}
	t.delete(bucketRecords, id)
}
