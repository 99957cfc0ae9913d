package mcptest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// A Recorder keeps the outcomes of one side's requests, incoming and outgoing.
type Recorder struct {
	t testing.TB

	mu       sync.Mutex
	outcomes []mcp.Outcome
	grew     chan struct{} // closed and replaced at each outcome
}

// Record starts to record the outcomes of side, an [*mcp.Server] or an [*mcp.Client].
func Record(t testing.TB, side interface{ AddObserver(...mcp.Observer) }) *Recorder {
	r := &Recorder{t: t, grew: make(chan struct{})}
	side.AddObserver(func(_ context.Context, o mcp.Outcome) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcomes = append(r.outcomes, o)
		close(r.grew)
		r.grew = make(chan struct{})
	})
	return r
}

// Outcomes returns the outcomes so far of the requests with this method, in the order
// in which they ended. The empty method stands for all.
func (r *Recorder) Outcomes(method string) []mcp.Outcome {
	outcomes, _ := r.snapshot(method)
	return outcomes
}

// Expect waits until as many requests with this method have ended as there are kinds,
// and returns their outcomes. It fails the test unless they are of just those kinds, in
// that order.
func (r *Recorder) Expect(method string, kinds ...mcp.OutcomeKind) []mcp.Outcome {
	r.t.Helper()
	got := r.await(method, len(kinds))
	if !slices.EqualFunc(got, kinds, func(o mcp.Outcome, kind mcp.OutcomeKind) bool { return o.Kind == kind }) {
		described := make([]string, len(got))
		for i, o := range got {
			if described[i] = string(o.Kind); o.Err != nil {
				described[i] += fmt.Sprintf(" (%v)", o.Err)
			}
		}
		r.t.Fatalf("mcptest: the outcomes of %q are %v, want %v", method, described, kinds)
	}
	return got
}

func (r *Recorder) await(method string, n int) []mcp.Outcome {
	timeout := time.After(patience)
	for {
		got, grew := r.snapshot(method)
		if len(got) >= n {
			return got
		}
		select {
		case <-grew:
		case <-timeout:
			return got
		}
	}
}

func (r *Recorder) snapshot(method string) ([]mcp.Outcome, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	other := func(o mcp.Outcome) bool { return method != "" && o.Method != method }
	return slices.DeleteFunc(slices.Clone(r.outcomes), other), r.grew
}
