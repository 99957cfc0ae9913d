package store_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return new(store.Memory) })
}

func TestMemoryWithNoLimit(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return &store.Memory{MaxBytes: -1} })
}

func TestFullMemoryRefusesUntilSomethingExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &store.Memory{MaxBytes: 10_000}
		put := func(key string, revision int64) error {
			return m.Put(t.Context(), "c", store.Record{
				Key: key, Revision: revision, Value: make([]byte, 6000), Expires: time.Now().Add(time.Second),
			})
		}
		if err := put("a", 0); err != nil {
			t.Fatal(err)
		}
		if err := put("b", 0); !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "MaxBytes") {
			t.Fatalf("a record past the limit: %v", err)
		}
		if err := put("a", 1); err != nil {
			t.Fatalf("replacing a record: %v", err)
		}
		time.Sleep(time.Second)
		if err := put("b", 0); err != nil {
			t.Fatalf("after expiry: %v", err)
		}
	})
}

func TestRecordsInMemoryCannotGrowWithoutLimit(t *testing.T) {
	m := &store.Memory{MaxBytes: 10_000}
	for _, step := range []struct {
		key      string
		revision int64
		size     int
		fits     bool
	}{
		{"a", 0, 1, true},
		{"b", 0, 1, true},
		{"a", 1, 19_000, true},
		{"b", 1, 2000, false},
		{"b", 1, 1024, true},
		{"a", 2, 19_000, true},
		{"a", 3, 19_001, false},
	} {
		err := m.Put(t.Context(), "c", store.Record{
			Key: step.key, Revision: step.revision, Value: make([]byte, step.size), Expires: time.Now().Add(time.Hour),
		})
		if (err == nil) != step.fits || err != nil && !strings.Contains(err.Error(), "MaxBytes") {
			t.Fatalf("%+v: got error %v", step, err)
		}
	}
}
