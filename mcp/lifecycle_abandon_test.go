package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func TestAbandonedCallIsCancelledOnce(t *testing.T) {
	onRoutes(t, route.cancellable, func(r *rig) {
		r.work = workUntilEnded
		r.start()
		mark := r.callee.mark()
		r.wantError(r.call(r.within(time.Second), "endless"), context.DeadlineExceeded, time.Second)
		if o := r.wantOutcomes(r.callee, mcp.OutcomeCancelled)[0]; o.Duration != time.Second || o.ResultLost {
			r.Errorf("the callee's outcome is %+v", o)
		}
		if o := r.wantOutcomes(r.caller, mcp.OutcomeAbandoned)[0]; !errors.Is(o.Err, context.DeadlineExceeded) {
			r.Errorf("the caller's outcome is %+v", o)
		}
		time.Sleep(time.Minute)
		want := []string{r.method(), "notifications/cancelled"}
		if r.stateless() {
			want = want[:1] // Closing the stream is the notice.
		}
		if got := r.callee.receivedSince(mark); !slices.Equal(got, want) {
			r.Errorf("the callee was sent %v, want %v", got, want)
		}
		r.wantNoLogs()
	})
}

func TestCallWithAnEndedContextSendsNothing(t *testing.T) {
	onRoutes(t, everyRoute, func(r *rig) {
		r.start()
		mark := r.callee.mark()
		r.wantError(r.call(r.within(0), "never"), context.DeadlineExceeded, 0)
		time.Sleep(time.Second)
		if got := r.callee.receivedSince(mark); len(got) > 0 {
			r.Errorf("the callee was sent %v", got)
		}
	})
}

func TestCancellationGoesOutThoughCloseFollows(t *testing.T) {
	onRoutes(t, route.cancellable, func(r *rig) {
		r.work = workUntilEnded
		r.start()
		session := r.callerSession()
		if _, err := orderWork(r.within(time.Second), session, "endless"); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("the call returned %v", err)
		}
		r.wantTook(0, session.Close)
		r.wantOutcomes(r.callee, mcp.OutcomeCancelled)
	})
}

func TestCancellationNeverOvertakesItsRequest(t *testing.T) {
	onRoutes(t, route.hasSession, func(r *rig) {
		r.work = workUntilEnded
		r.start()
		session := r.callerSession()
		for range 10 {
			ctx, cancel := context.WithCancel(context.Background())
			go cancel()
			if _, err := orderWork(ctx, session, "brief"); !errors.Is(err, context.Canceled) {
				r.Errorf("the call returned %v", err)
			}
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if left := r.calleeSession().InFlight(); len(left) > 0 {
			r.Errorf("the callee still runs %+v", left)
		}
		r.wantNoLogs()
	})
}

func TestResponseToAnAbandonedCallIsDroppedQuietly(t *testing.T) {
	onRoutes(t, everyRoute, func(r *rig) {
		r.work = workFor(time.Second)
		r.start()
		call := r.begin(r.within(2*time.Second), "late")
		r.network.freeze()
		r.wantError(call, context.DeadlineExceeded, 2*time.Second)
		r.network.restore()
		r.wantAnswer(r.call(context.Background(), "next"), "next", time.Second)
		r.wantOutcomes(r.caller, mcp.OutcomeAbandoned, mcp.OutcomeAnswered)
		if logs := r.caller.logged(); len(logs) > 0 {
			r.Errorf("the caller logged %v", logs)
		}
	})
}

func TestCancelledRequestCancelsItsOwnCalls(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.hasPings() && rt.forward() }, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			if o.text == "outer" {
				return orderWork(ctx, o.session, "inner")
			}
			return workUntilEnded(ctx, o)
		}
		r.start()
		r.wantError(r.call(r.within(time.Second), "outer"), context.DeadlineExceeded, time.Second)
		r.wantOutcomes(r.callee, mcp.OutcomeCancelled)
		if got := r.clientSide.outcomesOf("sampling/createMessage"); len(got) != 1 || got[0].Kind != mcp.OutcomeCancelled {
			r.Errorf("the inner call's outcomes are %+v", got)
		}
		r.wantNoLogs()
	})
}

func TestHandlerThatGivesUpACallAndAnswersAtOnceCancelsIt(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.hasPings() && rt.forward() }, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			if o.text == "inner" {
				return workUntilEnded(ctx, o)
			}
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_, err := orderWork(ctx, o.session, "inner")
			return fmt.Sprint(err), nil
		}
		r.start()
		const calls = 20 // The notice races with the answer.
		for range calls {
			r.wantAnswer(r.call(context.Background(), "outer"), context.DeadlineExceeded.Error(), time.Second)
			synctest.Wait()
		}
		if left := r.cs.InFlight(); len(left) > 0 {
			r.Errorf("the client was not told of %d of %d calls", len(left), calls)
		}
		r.wantNoLogs()
	})
}

func TestOpeningRequestIsNeverCancelled(t *testing.T) {
	onRoutes(t, route.forward, func(r *rig) {
		r.build()
		r.Cleanup(r.stop)
		r.onReceipt(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				time.Sleep(3 * time.Second)
				return next(ctx, method, req)
			}
		})
		wantConnectTimeout(r.T, r.client, r.serve(), r.version, 2*time.Second)
		if got := r.serverSide.receivedSince(0); slices.Contains(got, "notifications/cancelled") {
			r.Errorf("the server was sent %v", got)
		}
	})
}
