package storetest

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/belay-mcp/belay/store"
)

var ample = store.Retention{TTL: time.Hour, Entries: 1000}

// fill opens a new log and appends entries to it.
func (s *suite) fill(group, name string, keep store.Retention, entries ...string) store.Log {
	s.Helper()
	log := store.Log{Group: s.name + group, Name: name}
	s.want("Open", s.store.Open(s.ctx, log, keep), nil)
	for want, entry := range entries {
		data := []byte(entry)
		got, err := s.store.Append(s.ctx, log, data, keep)
		s.want("Append", err, nil)
		if got != want {
			s.Fatalf("Append to %q: got number %d, want %d", log, got, want)
		}
		clear(data)
	}
	return log
}

func (s *suite) wantEntries(log store.Log, from int, want ...string) {
	s.Helper()
	got, err := s.store.Read(s.ctx, log, from)
	s.want("Read", err, nil)
	if !slices.EqualFunc(got, want, func(g []byte, w string) bool { return string(g) == w }) {
		s.Fatalf("Read from %d: got %q, want %q", from, got, want)
	}
	for _, entry := range got {
		clear(entry)
	}
}

func (s *suite) wantNoLog(log store.Log) {
	s.Helper()
	_, err := s.store.Append(s.ctx, log, []byte("x"), ample)
	s.want("Append to an absent log", err, store.ErrNotFound)
	_, err = s.store.Read(s.ctx, log, 0)
	s.want("Read of an absent log", err, store.ErrNotFound)
}

func logsAppendAndRead(s *suite) {
	s.wantNoLog(store.Log{Group: s.name, Name: "log"})
	s.wantEntries(s.fill("", "", ample), 0)
	log := s.fill("", "log", ample, "a", "", "\x00\xff")
	s.want("Open again", s.store.Open(s.ctx, log, ample), nil)
	s.wantEntries(log, 0, "a", "", "\x00\xff")
	s.wantEntries(log, 2, "\x00\xff")
	s.wantEntries(log, 3)
	s.wantEntries(log, 99)
}

func logsTrim(s *suite) {
	log := s.fill("", "log", store.Retention{TTL: time.Hour, Entries: 2}, "a", "b", "c", "d")
	s.wantEntries(log, 2, "c", "d")
	_, err := s.store.Read(s.ctx, log, 1)
	s.want("Read of a trimmed entry", err, store.ErrNotFound)
}

func logsDrop(s *suite) {
	a, b, other := s.fill("g", "a", ample, "1"), s.fill("g", "b", ample), s.fill("gg", "a", ample, "2")
	s.want("Drop", s.store.Drop(s.ctx, a.Group), nil)
	s.want("Drop again", s.store.Drop(s.ctx, a.Group), nil)
	s.wantNoLog(a)
	s.wantNoLog(b)
	s.wantEntries(other, 0, "2")
	s.wantEntries(s.fill("g", "a", ample, "3"), 0, "3")
}

func logsContention(s *suite) {
	log := s.fill("", "log", ample)
	want := make([]string, 32)
	var wg sync.WaitGroup
	for i := range want {
		wg.Go(func() {
			entry := strconv.Itoa(i)
			n, err := s.store.Append(s.ctx, log, []byte(entry), ample)
			if err != nil || n < 0 || n >= len(want) {
				s.Errorf("Append: got %d, %v", n, err)
				return
			}
			want[n] = entry
		})
	}
	wg.Wait()
	s.wantEntries(log, 0, want...)
}

func logsExpiry(s *suite) {
	short := store.Retention{TTL: brief, Entries: 10}
	reopened := s.fill("", "reopened", short, "a")
	s.want("Open again", s.store.Open(s.ctx, reopened, ample), nil)
	appended := s.fill("", "appended", short)
	_, err := s.store.Append(s.ctx, appended, []byte("b"), ample)
	s.want("Append", err, nil)

	expires := fromNow(brief)
	gone := s.fill("", "gone", short, "c", "d")
	s.awaitGone(expires, func() error {
		_, err := s.store.Read(s.ctx, gone, 0)
		return err
	})
	s.wantNoLog(gone)
	s.wantEntries(reopened, 0, "a")
	s.wantEntries(appended, 0, "b")
	s.wantEntries(s.fill("", "gone", ample, "e"), 0, "e")

	// The group must be known for as long as any of its logs.
	s.want("Drop", s.store.Drop(s.ctx, s.name), nil)
	s.wantNoLog(reopened)
}

func logsNames(s *suite) {
	for _, group := range awkward[:4] {
		for _, name := range awkward {
			s.wantEntries(s.fill(group, name, ample, group), 0, group)
		}
	}
}
