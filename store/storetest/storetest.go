// Package storetest checks that an implementation keeps the promises of package store.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/store"
)

// Run checks the stores that open returns, in parallel subtests. They may be one and
// the same, and need not be empty: each subtest uses names of its own. Since a store
// may have a clock of its own, expiry is awaited in real time, for about a second.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, check := range map[string]func(*suite){
		"Records/RoundTrip":  recordsRoundTrip,
		"Records/Revisions":  recordsRevisions,
		"Records/Contention": recordsContention,
		"Records/Due":        recordsDue,
		"Records/Owned":      recordsOwned,
		"Records/Expiry":     recordsExpiry,
		"Records/Names":      recordsNames,
		"Logs/AppendAndRead": logsAppendAndRead,
		"Logs/Trim":          logsTrim,
		"Logs/Drop":          logsDrop,
		"Logs/Contention":    logsContention,
		"Logs/Expiry":        logsExpiry,
		"Logs/Names":         logsNames,
		"Bus/Order":          busOrder,
		"Bus/Stop":           busStop,
		"EndedContext":       endedContext,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(&suite{T: t, store: open(t), ctx: t.Context(), name: rand.Text()})
		})
	}
}

const (
	// brief is the life of what a check watches expire.
	brief = time.Second
	// patience bounds the wait for what must happen.
	patience = 20 * time.Second
)

// awkward holds names that collide if a store joins them carelessly, or lets its
// database interpret them.
var awkward = []string{"a", "a:", ":a", "a:a", "a/", "/a", "a\x00", "\x00a", "{a}", "}{", "a*", "A", "a \r\n", "é", strings.Repeat("a", 900)}

// A suite is the state of one subtest.
type suite struct {
	*testing.T
	store store.Store
	ctx   context.Context
	name  string // of its collection, group or topic
}

// want fails the test unless err is target, which may be nil.
func (s *suite) want(what string, err, target error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("%s: got error %v, want %v", what, err, target)
	}
}

// awaitGone returns once look gives ErrNotFound, which must not be before expires.
func (s *suite) awaitGone(expires time.Time, look func() error) {
	s.Helper()
	for ; ; time.Sleep(brief / 20) {
		err := look()
		if errors.Is(err, store.ErrNotFound) {
			break
		}
		s.want("awaiting expiry", err, nil)
		if time.Since(expires) > patience {
			s.Fatalf("still there %v after its expiry", patience)
		}
	}
	if early := time.Until(expires); early > brief/10 {
		s.Fatalf("gone %v before its expiry", early)
	}
}

func endedContext(s *suite) {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	log := store.Log{Group: s.name, Name: "log"}
	s.want("Put", s.store.Put(ctx, s.name, record("k")), context.Canceled)
	_, err := s.store.Get(ctx, s.name, "k")
	s.want("Get", err, context.Canceled)
	s.want("Open", s.store.Open(ctx, log, ample), context.Canceled)
	_, err = s.store.Read(ctx, log, 0)
	s.want("Read", err, context.Canceled)
	s.want("Publish", s.store.Publish(ctx, s.name, nil), context.Canceled)
}
