package mcp_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// wantLostResult checks that the callee's one call was observed and logged as lost.
func (r *rig) wantLostResult(kind mcp.OutcomeKind, cause error, took time.Duration) {
	r.Helper()
	name := "work"
	if r.reverse {
		name = ""
	}
	id := r.callee.received(r.method())[0].ID
	o := r.wantOutcomes(r.callee, kind)[0]
	if !o.ResultLost || !o.Incoming || o.ID != id || o.Name != name || o.Duration != took || !errors.Is(o.Err, cause) {
		r.Errorf("the outcome is %+v, want a result lost after %v to %q", o, took, cause)
	}
	logs := r.callee.logged()
	if len(logs) != 1 {
		r.Fatalf("the log has %v, want one record", logs)
	}
	got := logs[0].attrs
	logged, _ := got["cause"].(error)
	if logs[0].level != slog.LevelWarn || got["method"] != r.method() || got["id"] != id.Raw() ||
		got["name"] != name || got["duration"] != took || !errors.Is(logged, cause) {
		r.Errorf("the log has %v", logs[0])
	}
}

func TestLateResponseIsReportedAfterATimeout(t *testing.T) {
	onRoutes(t, everyRoute, func(r *rig) {
		r.work = workFor(3 * time.Second)
		r.start()
		r.wantError(r.call(r.within(time.Second), "slow"), context.DeadlineExceeded, time.Second)
		r.wantOutcomes(r.callee) // not before the handler has returned
		time.Sleep(2 * time.Second)
		if r.cancellable() {
			r.wantLostResult(mcp.OutcomeCancelled, mcp.ErrCancelledByPeer, 3*time.Second)
		} else {
			r.wantLostResult(mcp.OutcomeUndeliverable, mcp.ErrStreamLost, 3*time.Second)
		}
	})
}

func TestLateResponseIsReportedAfterADroppedStream(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.forward() && rt.overHTTP() && !rt.resumable() }, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			time.Sleep(3 * time.Second)
			if goesOn := r.streamable() && !r.modern(); goesOn != (ctx.Err() == nil) {
				r.Errorf("the handler's context has the error %v", ctx.Err())
			}
			return o.text, nil
		}
		r.start()
		r.begin(context.Background(), "slow")
		time.Sleep(time.Second)
		r.network.sever()
		time.Sleep(2 * time.Second)
		switch {
		case r.modern():
			r.wantLostResult(mcp.OutcomeCancelled, mcp.ErrCancelledByPeer, 3*time.Second)
		case r.carrier == overSSE:
			r.wantLostResult(mcp.OutcomeUndeliverable, mcp.ErrSessionDeleted, 3*time.Second)
		default:
			r.wantLostResult(mcp.OutcomeUndeliverable, mcp.ErrStreamLost, 3*time.Second)
		}
	})
}

func TestStoredResponse(t *testing.T) {
	// strand leaves a response in the store at 3 s, with its client cut off.
	strand := func(r *rig) *pendingCall {
		r.work = workFor(3 * time.Second)
		r.start()
		call := r.begin(context.Background(), "stored")
		r.network.freeze()
		r.network.sever()
		time.Sleep(10 * time.Second)
		r.wantOutcomes(r.callee)
		return call
	}
	t.Run("replayed", func(t *testing.T) {
		onRoutes(t, route.resumable, func(r *rig) {
			call := strand(r)
			r.network.restore()
			r.wantAnswer(call, "stored", 10*time.Second)
			r.wantOutcomes(r.callee, mcp.OutcomeAnswered)
			r.wantNoLogs()
		})
	})
	t.Run("never fetched", func(t *testing.T) {
		onRoutes(t, route.resumable, func(r *rig) {
			call := strand(r)
			time.Sleep(5 * time.Minute)
			r.wantLostResult(mcp.OutcomeUndeliverable, mcp.ErrStreamLost, 5*time.Minute+3*time.Second)
			r.network.restore()
			if !errors.Is(call.wait().err, mcp.ErrStreamLost) {
				r.Errorf("a call that was reported as lost returned %q, %v", call.text, call.err)
			}
		})
	})
	t.Run("session deleted", func(t *testing.T) {
		onRoutes(t, route.resumable, func(r *rig) {
			strand(r)
			r.byHand().do(http.MethodDelete, "")
			time.Sleep(time.Second)
			r.wantLostResult(mcp.OutcomeUndeliverable, mcp.ErrSessionDeleted, 11*time.Second)
		})
	})
}

func TestLostResultsGoToTheDefaultLoggerWithinARate(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.cancellable() && rt.version >= revisionLegacy && !rt.json }, func(r *rig) {
		var fallback witness
		defer slog.SetDefault(slog.Default())
		slog.SetDefault(slog.New(&fallback))
		r.serverOpts.Logger, r.clientOpts.Logger = nil, nil
		r.work = workFor(2 * time.Second)
		r.start()
		for _, calls := range []int{13, 1} {
			for range calls {
				r.begin(r.within(time.Second), "slow")
			}
			time.Sleep(3 * time.Second)
		}
		if logs := fallback.logged(); len(logs) != 11 || logs[10].attrs["omitted"] != int64(3) {
			r.Errorf("the default logger got %d records: %v", len(logs), logs)
		}
	})
}
