package mcp_test

import (
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func (r *rig) wantAnswer(p *pendingCall, text string, took time.Duration) {
	r.Helper()
	if p.wait(); p.err != nil || p.text != text || p.took != took {
		r.Errorf("the call returned %.40q, %v after %v; want %.40q after %v", p.text, p.err, p.took, text, took)
	}
}

func (r *rig) wantError(p *pendingCall, target error, took time.Duration) {
	r.Helper()
	if p.wait(); !errors.Is(p.err, target) || p.took != took {
		r.Errorf("the call returned %.40q, %v after %v; want the error %q after %v", p.text, p.err, p.took, target, took)
	}
}

func (r *rig) wantCode(p *pendingCall, code int64) {
	r.Helper()
	wantCode(r.T, p.wait().err, code)
}

// wantOutcomes checks the kinds that w was told of for the rig's calls, in order.
func (r *rig) wantOutcomes(w *witness, kinds ...mcp.OutcomeKind) []mcp.Outcome {
	r.Helper()
	synctest.Wait()
	got := w.outcomesOf(r.method())
	if !slices.EqualFunc(got, kinds, func(o mcp.Outcome, k mcp.OutcomeKind) bool { return o.Kind == k }) {
		r.Fatalf("the outcomes are %+v, want %v", got, kinds)
	}
	return got
}

func (r *rig) wantNoLogs() {
	r.Helper()
	synctest.Wait()
	if logs := slices.Concat(r.serverSide.logged(), r.clientSide.logged()); len(logs) > 0 {
		r.Errorf("unexpected logs: %v", logs)
	}
}

// wantTook runs f, which must return nil after exactly d.
func (r *rig) wantTook(d time.Duration, f func() error) {
	r.Helper()
	start := time.Now()
	if err := f(); err != nil || time.Since(start) != d {
		r.Errorf("it returned %v after %v, want nil after %v", err, time.Since(start), d)
	}
}
