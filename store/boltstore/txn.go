package boltstore

import (
	"bytes"
	"cmp"
	"iter"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/belay-mcp/belay/store/internal/unixms"
)

// mostSwept bounds the delay that expired data adds to one transaction.
const mostSwept = 1000

// A txn is a transaction. It keeps its first fault, which rolls it back.
type txn struct {
	tx    *bolt.Tx
	now   int64
	fault error
}

func begin(tx *bolt.Tx) *txn { return &txn{tx: tx, now: unixms.Of(time.Now())} }

func (t *txn) get(bucket string, k key) []byte { return t.tx.Bucket([]byte(bucket)).Get(k) }

func (t *txn) put(bucket string, k key, value []byte) {
	t.fault = cmp.Or(t.fault, t.tx.Bucket([]byte(bucket)).Put(k, value))
}

func (t *txn) delete(bucket string, k key) {
	t.fault = cmp.Or(t.fault, t.tx.Bucket([]byte(bucket)).Delete(k))
}

// scan yields what follows prefix in each key that has it, beginning at prefix+from.
// The bucket must not be changed meanwhile.
func (t *txn) scan(bucket string, prefix key, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(suffix, value []byte) bool) {
		c := t.tx.Bucket([]byte(bucket)).Cursor()
		for k, v := c.Seek(append(prefix.clipped(), from...)); k != nil && bytes.HasPrefix(k, prefix); k, v = c.Next() {
			if !yield(k[len(prefix):], v) {
				return
			}
		}
	}
}

// deleteAll deletes the keys that have a prefix.
func (t *txn) deleteAll(bucket string, prefix key) {
	var doomed []key
	for suffix := range t.scan(bucket, prefix, nil) {
		doomed = append(doomed, append(prefix.clipped(), suffix...))
	}
	for _, k := range doomed {
		t.delete(bucket, k)
	}
}

// expired returns the first keys of the expiry bucket whose time has come.
func (t *txn) expired(limit int) (found []key) {
	for k := range t.scan(bucketExpiry, nil, nil) {
		if len(found) == limit || len(k) > 8 && numberAt(k, 0) > t.now {
			break
		}
		found = append(found, bytes.Clone(k))
	}
	return found
}

// sweep frees the space of expired data, which reads already pass over.
func (t *txn) sweep() {
	for _, k := range t.expired(mostSwept) {
		if len(k) > 9 && k[8] == kindRecord {
			t.removeRecord(k[9:])
		} else if len(k) > 9 {
			t.removeLog(k[9:])
		}
		t.delete(bucketExpiry, k)
	}
}
