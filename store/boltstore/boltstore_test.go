package boltstore_test

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/boltstore"
	"github.com/belay-mcp/belay/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *boltstore.Store {
	t.Helper()
	s, err := boltstore.Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// withBolt uses the file as any bbolt program would.
func withBolt(t testing.TB, path string, f func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, errors.Join(db.Update(f), db.Close()))
}

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func TestSuite(t *testing.T) {
	s := open(t, tempFile(t))
	storetest.Run(t, func(*testing.T) store.Store { return s })
}

// The files in testdata were written by the first release of each format, and are
// never written again.
func TestEveryFormatOpens(t *testing.T) {
	for _, name := range []string{"v1.db.gz"} {
		t.Run(name, func(t *testing.T) {
			packed, err := os.Open(filepath.Join("testdata", name))
			check(t, err)
			defer packed.Close()
			unpacked, err := gzip.NewReader(packed)
			check(t, err)
			data, err := io.ReadAll(unpacked)
			check(t, err)
			path := tempFile(t)
			check(t, os.WriteFile(path, data, 0o600))
			s, ctx := open(t, path), t.Context()

			want := store.Record{
				Key: "key", Value: []byte("value"), Revision: 2, Owner: "ann",
				Due: time.Date(2020, 1, 2, 3, 4, 5, 6e6, time.UTC), Expires: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC),
			}
			got, err := s.Get(ctx, "things", "key")
			check(t, err)
			due, err := s.Due(ctx, "things", time.Now(), 10)
			check(t, err)
			owned, err := s.Owned(ctx, "things", "ann", "", 10)
			check(t, err)
			if diff := cmp.Diff([][]store.Record{{want}, {want}, {want}}, [][]store.Record{{got}, due, owned}); diff != "" {
				t.Error(diff)
			}
			entries, err := s.Read(ctx, store.Log{Group: "group", Name: "log"}, 1)
			check(t, err)
			if diff := cmp.Diff([][]byte{[]byte("b"), []byte("c")}, entries); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	for want, bucket := range map[string]string{`format version "2"`: "belay", "another program": "theirs"} {
		path := tempFile(t)
		withBolt(t, path, func(tx *bolt.Tx) error {
			b, err := tx.CreateBucket([]byte(bucket))
			check(t, err)
			return b.Put([]byte("version"), []byte("2"))
		})
		if _, err := boltstore.Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestUnavailable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t)
		s := open(t, path)
		_, inUse := boltstore.Open(path)
		check(t, s.Close())
		_, read := s.Get(t.Context(), "c", "k")
		for what, err := range map[string]error{"second Open": inUse, "read after Close": read, "write after Close": s.Delete(t.Context(), "c", "k")} {
			if !errors.Is(err, store.ErrUnavailable) {
				t.Errorf("%s: %v", what, err)
			}
		}
	})
}

func TestOverlongNameIsRefused(t *testing.T) {
	err := open(t, tempFile(t)).Put(t.Context(), "c", store.Record{Key: strings.Repeat("k", 40_000), Expires: time.Now().Add(time.Hour)})
	if err == nil || errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "limit of 1024") {
		t.Fatalf("got %v", err)
	}
}

func TestExpiredDataLeavesAnIdleFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, ctx := tempFile(t), t.Context()
		s := open(t, path)
		for revision := range int64(2) {
			soon := time.Now().Add(time.Duration(revision+1) * time.Second)
			check(t, s.Put(ctx, "c", store.Record{Key: "k", Revision: revision, Owner: "o", Due: soon, Expires: soon}))
		}
		log, keep := store.Log{Group: "g", Name: "n"}, store.Retention{TTL: time.Second, Entries: 5}
		check(t, s.Open(ctx, log, keep))
		_, err := s.Append(ctx, log, []byte("entry"), keep)
		check(t, err)
		time.Sleep(time.Minute + time.Second)
		check(t, s.Close())

		withBolt(t, path, func(tx *bolt.Tx) error {
			return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
				if k, _ := b.Cursor().First(); k != nil && string(name) != "belay" {
					t.Errorf("bucket %s still has %q", name, k)
				}
				return nil
			})
		})
	})
}
