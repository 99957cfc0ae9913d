package boltstore

import (
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// formatVersion is that of the buckets below. Each one there has been has a file in
// testdata.
const formatVersion = "1"

// In keys and values, a number or a time in milliseconds is 8 bytes, big-endian, and
// <text> has its length in front, as a varint.
const (
	bucketMeta    = "belay"   // "version": formatVersion
	bucketRecords = "records" // <collection> key: revision, expires, due, <owner>, value
	bucketDue     = "due"     // <collection> due, key
	bucketOwned   = "owned"   // <collection> <owner> key
	bucketLogs    = "logs"    // <group> <name>: first, next, expires
	bucketEntries = "entries" // <group> <name> number: entry
	bucketExpiry  = "expiry"  // expires, 'r' or 'l', the key in records or logs
)

const (
	kindRecord = 'r'
	kindLog    = 'l'
	// longestName is what package store allows. Three of them fit a key with room to spare.
	longestName = 1024
	// largestValue is far below what bbolt refuses, which would fail a whole transaction.
	largestValue = 1 << 30
)

var errDamaged = errors.New("boltstore: the file holds a damaged value")

func prepare(tx *bolt.Tx) error {
	if meta := tx.Bucket([]byte(bucketMeta)); meta != nil {
		if version := string(meta.Get([]byte("version"))); version != formatVersion {
			return fmt.Errorf("it has format version %q, and this program reads %s", version, formatVersion)
		}
	} else if name, _ := tx.Cursor().First(); name != nil {
		return errors.New("it is the database of another program")
	}
	for _, name := range []string{bucketMeta, bucketRecords, bucketDue, bucketOwned, bucketLogs, bucketEntries, bucketExpiry} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(bucketMeta)).Put([]byte("version"), []byte(formatVersion))
}

func checkSizes(value []byte, names ...string) error {
	for _, name := range names {
		if len(name) > longestName {
			return fmt.Errorf("boltstore: a name of %d bytes is over the limit of %d", len(name), longestName)
		}
	}
	if len(value) > largestValue {
		return fmt.Errorf("boltstore: a value of %d bytes is over the limit of %d", len(value), largestValue)
	}
	return nil
}

// A key is bytes under construction. Its methods never write into their receiver.
type key []byte

func (k key) clipped() key { return k[:len(k):len(k)] }

func (k key) text(s string) key {
	return append(binary.AppendUvarint(k.clipped(), uint64(len(s))), s...)
}

func (k key) rest(s string) key { return append(k.clipped(), s...) }

func (k key) number(n int64) key { return binary.BigEndian.AppendUint64(k.clipped(), uint64(n)) } //nolint:gosec // numberAt undoes it

func numberAt(b []byte, i int) int64 { return int64(binary.BigEndian.Uint64(b[8*i:])) } //nolint:gosec // undoes key.number

func expiryKey(expires int64, kind byte, id key) key {
	return append(append(key{}.number(expires), kind), id...)
}

// cutText splits what key.text has written from what follows it.
func cutText(b []byte) (text string, rest []byte, ok bool) {
	n, width := binary.Uvarint(b)
	if width <= 0 || n > uint64(len(b[width:])) {
		return "", nil, false
	}
	return string(b[width:][:n]), b[width:][n:], true
}
