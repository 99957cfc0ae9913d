package boltstore

import (
	"bytes"
	"context"
	"errors"

	"github.com/belay-mcp/belay/store"
)

// A logHead says which entries a log has: those from first up to next.
type logHead struct{ first, next, expires int64 }

// Open implements [store.Logs].
func (s *Store) Open(ctx context.Context, log store.Log, keep store.Retention) error {
	if err := checkSizes(nil, log.Group, log.Name); err != nil {
		return err
	}
	id := logKey(log)
	return s.update(ctx, func(t *txn) error {
		head, err := t.liveLog(id)
		if errors.Is(err, store.ErrNotFound) {
			t.removeLog(id)
		} else if err != nil {
			return err
		}
		t.renewLog(id, head, keep)
		return nil
	})
}

// Append implements [store.Logs].
func (s *Store) Append(ctx context.Context, log store.Log, entry []byte, keep store.Retention) (int, error) {
	if err := checkSizes(entry); err != nil {
		return 0, err
	}
	id, entry := logKey(log), bytes.Clone(entry)
	var number int64
	if err := s.update(ctx, func(t *txn) error {
		head, err := t.liveLog(id)
		if err != nil {
			return err
		}
		number = head.next
		t.put(bucketEntries, id.number(number), entry)
		for head.next++; head.next-head.first > int64(max(keep.Entries, 0)); head.first++ {
			t.delete(bucketEntries, id.number(head.first))
		}
		t.renewLog(id, head, keep)
		return nil
	}); err != nil {
		return 0, err
	}
	return int(number), nil
}

// Read implements [store.Logs].
func (s *Store) Read(ctx context.Context, log store.Log, from int) (entries [][]byte, err error) {
	id := logKey(log)
	err = s.view(ctx, func(t *txn) error {
		head, err := t.liveLog(id)
		if err != nil {
			return err
		}
		if int64(from) < head.first {
			return store.ErrNotFound
		}
		for _, entry := range t.scan(bucketEntries, id, key{}.number(int64(from))) {
			entries = append(entries, bytes.Clone(entry))
		}
		return nil
	})
	return entries, err
}

// Drop implements [store.Logs].
func (s *Store) Drop(ctx context.Context, group string) error {
	prefix := key{}.text(group)
	return s.update(ctx, func(t *txn) error {
		var ids []key
		for name := range t.scan(bucketLogs, prefix, nil) {
			ids = append(ids, append(prefix.clipped(), name...))
		}
		for _, id := range ids {
			t.removeLog(id)
		}
		return nil
	})
}

func logKey(log store.Log) key { return key{}.text(log.Group).text(log.Name) }

func (t *txn) logHead(id key) (logHead, error) {
	switch b := t.get(bucketLogs, id); len(b) {
	case 0:
		return logHead{}, store.ErrNotFound
	case 3 * 8:
		return logHead{first: numberAt(b, 0), next: numberAt(b, 1), expires: numberAt(b, 2)}, nil
	}
	return logHead{}, errDamaged
}

func (t *txn) liveLog(id key) (logHead, error) {
	head, err := t.logHead(id)
	if err == nil && head.expires <= t.now {
		return logHead{}, store.ErrNotFound
	}
	return head, err
}

func (t *txn) renewLog(id key, head logHead, keep store.Retention) {
	t.delete(bucketExpiry, expiryKey(head.expires, kindLog, id))
	head.expires = t.now + keep.TTL.Milliseconds()
	t.put(bucketExpiry, expiryKey(head.expires, kindLog, id), nil)
	t.put(bucketLogs, id, key{}.number(head.first).number(head.next).number(head.expires))
}

func (t *txn) removeLog(id key) {
	if head, err := t.logHead(id); err == nil {
		t.delete(bucketExpiry, expiryKey(head.expires, kindLog, id))
	}
	t.deleteAll(bucketEntries, id)
	t.delete(bucketLogs, id)
}
