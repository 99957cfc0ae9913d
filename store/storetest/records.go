package storetest

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/store"
)

func fromNow(d time.Duration) time.Time { return time.Now().Add(d).Truncate(time.Millisecond) }

func record(key string) store.Record {
	return store.Record{Key: key, Value: []byte(key), Expires: fromNow(time.Hour)}
}

// put stores r and returns it as it is then stored.
func (s *suite) put(r store.Record) store.Record {
	s.Helper()
	s.want("Put", s.store.Put(s.ctx, s.name, r), nil)
	r.Revision++
	return r
}

func (s *suite) get(key string) store.Record {
	s.Helper()
	r, err := s.store.Get(s.ctx, s.name, key)
	s.want("Get", err, nil)
	return r
}

func (s *suite) due(now time.Time, limit int) []store.Record {
	s.Helper()
	found, err := s.store.Due(s.ctx, s.name, now, limit)
	s.want("Due", err, nil)
	return found
}

func (s *suite) owned(owner, after string, limit int) []store.Record {
	s.Helper()
	found, err := s.store.Owned(s.ctx, s.name, owner, after, limit)
	s.want("Owned", err, nil)
	return found
}

func (s *suite) wantRecords(got []store.Record, want ...store.Record) {
	s.Helper()
	if !slices.EqualFunc(got, want, func(a, b store.Record) bool {
		return a.Key == b.Key && bytes.Equal(a.Value, b.Value) && a.Revision == b.Revision &&
			a.Owner == b.Owner && a.Expires.Equal(b.Expires) && a.Due.Equal(b.Due)
	}) {
		s.Fatalf("got records\n%+v\nwant\n%+v", got, want)
	}
}

func recordsRoundTrip(s *suite) {
	_, err := s.store.Get(s.ctx, s.name, "full")
	s.want("Get before Put", err, store.ErrNotFound)
	full := s.put(store.Record{Key: "full", Value: []byte{0, 255, '\n'}, Expires: fromNow(time.Hour), Owner: "o", Due: fromNow(time.Minute)})
	bare := s.put(store.Record{Key: "bare", Expires: fromNow(time.Hour)})
	s.wantRecords([]store.Record{s.get("full"), s.get("bare")}, full, bare)

	full.Value[0]++
	s.get("full").Value[1]++
	if got := s.get("full").Value; !bytes.Equal(got, []byte{0, 255, '\n'}) {
		s.Fatalf("the stored value changed with the caller's slice, to %v", got)
	}
}

func recordsRevisions(s *suite) {
	first := s.put(record("k"))
	s.want("creating it again", s.store.Put(s.ctx, s.name, record("k")), store.ErrConflict)
	second := s.put(first)
	first.Value = []byte("stale")
	s.want("Put of a stale revision", s.store.Put(s.ctx, s.name, first), store.ErrConflict)
	s.wantRecords([]store.Record{s.get("k")}, second)

	s.want("Delete", s.store.Delete(s.ctx, s.name, "k"), nil)
	s.want("Delete again", s.store.Delete(s.ctx, s.name, "k"), nil)
	s.want("Put after Delete", s.store.Put(s.ctx, s.name, second), store.ErrConflict)
	_, err := s.store.Get(s.ctx, s.name, "k")
	s.want("Get after Delete", err, store.ErrNotFound)
}

func recordsContention(s *suite) {
	r := record("k")
	for range 10 {
		var winners atomic.Int32
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if err := s.store.Put(s.ctx, s.name, r); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, store.ErrConflict) {
					s.Errorf("Put: %v", err)
				}
			})
		}
		wg.Wait()
		if n := winners.Load(); n != 1 {
			s.Fatalf("%d writers replaced revision %d, want 1", n, r.Revision)
		}
		r.Revision++
	}
}

func recordsDue(s *suite) {
	now := fromNow(0)
	putDue := func(r store.Record, due time.Time) store.Record {
		r.Due = due
		return s.put(r)
	}
	a := putDue(record("a"), now)
	b := putDue(record("b"), now.Add(-time.Minute))
	c := putDue(record("c"), now.Add(time.Millisecond))
	s.put(record("never"))
	s.wantRecords(s.due(now, 10), b, a)
	s.wantRecords(s.due(now, 1), b)

	// A write that loses must not move the record.
	s.want("creating b again", s.store.Put(s.ctx, s.name, record("b")), store.ErrConflict)
	s.wantRecords(s.due(now, 10), b, a)

	b = putDue(b, now.Add(time.Minute))
	s.wantRecords(s.due(now, 1), a)
	putDue(a, time.Time{})
	s.wantRecords(s.due(now.Add(time.Minute), 10), c, b)
	s.want("Delete", s.store.Delete(s.ctx, s.name, "c"), nil)
	s.wantRecords(s.due(now.Add(time.Minute), 1), b)
}

func recordsOwned(s *suite) {
	putOwned := func(key, owner string) store.Record {
		r := record(key)
		r.Owner = owner
		return s.put(r)
	}
	c, a, b := putOwned("c", "ann"), putOwned("a", "ann"), putOwned("b", "ann")
	d := putOwned("d", "anne")
	putOwned("e", "")
	a = s.put(a)
	s.wantRecords(s.owned("ann", "", 10), a, b, c)
	s.wantRecords(s.owned("ann", "", 2), a, b)
	s.wantRecords(s.owned("ann", "b", 2), c)
	s.wantRecords(s.owned("anne", "", 10), d)
	s.wantRecords(s.owned("", "", 10))
	s.want("Delete", s.store.Delete(s.ctx, s.name, "a"), nil)
	s.wantRecords(s.owned("ann", "", 2), b, c)
}

func recordsExpiry(s *suite) {
	short := func(key string) store.Record {
		return store.Record{Key: key, Owner: "o", Due: fromNow(-time.Minute), Expires: fromNow(brief)}
	}
	kept := s.put(short("kept"))
	kept.Expires, kept.Due = fromNow(time.Hour), fromNow(0)
	kept = s.put(kept)
	gone := s.put(short("gone"))
	s.awaitGone(gone.Expires, func() error {
		_, err := s.store.Get(s.ctx, s.name, "gone")
		return err
	})
	s.wantRecords(s.due(time.Now(), 1), kept)
	s.wantRecords(s.owned("o", "", 1), kept)
	gone.Expires = fromNow(time.Hour)
	s.want("Put after expiry", s.store.Put(s.ctx, s.name, gone), store.ErrConflict)
	anew := s.put(record("gone"))
	s.wantRecords([]store.Record{s.get("gone")}, anew)
	s.wantRecords(s.owned("o", "", 10), kept)
}

func recordsNames(s *suite) {
	base := s.name
	for i, suffix := range awkward[:8] {
		s.name = base + suffix
		for _, key := range awkward {
			r := record(key)
			r.Owner, r.Value = key, []byte(strconv.Itoa(i))
			r = s.put(r)
			s.wantRecords(s.owned(key, "", 10), r)
		}
	}
}
