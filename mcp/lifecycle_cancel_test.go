package mcp_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestNothingOfACancelledRequestIsWritten(t *testing.T) {
	onRoutes(t, route.hasSession, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			<-ctx.Done()
			cause := context.Cause(ctx)
			if !errors.Is(ctx.Err(), context.Canceled) || !errors.Is(cause, mcp.ErrCancelledByPeer) || !strings.Contains(cause.Error(), "changed my mind") {
				r.Errorf("the context ended with %v, for %v", ctx.Err(), cause)
			}
			err := errors.Join(o.progress(context.WithoutCancel(ctx), 1), o.progress(context.Background(), 2))
			if ss, ok := o.session.(*mcp.ServerSession); ok {
				err = errors.Join(err, ss.Log(context.WithoutCancel(ctx), &mcp.LoggingMessageParams{Level: "error", Data: "late"}))
			}
			if err != nil {
				r.Errorf("sending after the cancellation: %v", err)
			}
			return "finished anyway", nil
		}
		r.start()
		if err := r.cs.SetLoggingLevel(context.Background(), &mcp.SetLoggingLevelParams{Level: "debug"}); err != nil {
			r.Fatal(err)
		}
		call, mark := r.begin(r.within(time.Minute), "doomed"), r.caller.mark()
		r.withdraw("changed my mind")
		if o := r.wantOutcomes(r.callee, mcp.OutcomeCancelled)[0]; !o.ResultLost || !errors.Is(o.Err, mcp.ErrCancelledByPeer) {
			r.Errorf("the outcome is %+v", o)
		}
		call.wait()
		if got := r.caller.receivedSince(mark); len(got) > 0 || call.err == nil {
			r.Errorf("the caller was sent %v, and its call returned %v", got, call.err)
		}
	})
}

func TestCancelledRequestThatIsQueuedNeverStarts(t *testing.T) {
	onRoutes(t, route.hasSession, func(r *rig) {
		r.serverOpts.Limits.MaxConcurrentRequests, r.clientOpts.Limits.MaxConcurrentRequests = 1, 1
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			if o.text == "queued" {
				r.Error("the handler of a cancelled request started")
			}
			return workFor(3*time.Second)(ctx, o)
		}
		r.start()
		first := r.begin(context.Background(), "first")
		r.wantError(r.call(r.within(time.Second), "queued"), context.DeadlineExceeded, time.Second)
		r.wantOutcomes(r.callee, mcp.OutcomeCancelled)
		r.wantAnswer(first, "first", 3*time.Second)
		r.wantNoLogs()
	})
}

// A slowProgressConn takes a second to write progress.
type slowProgressConn struct{ mcp.Connection }

func (c slowProgressConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	if req, ok := msg.(*jsonrpc.Request); ok && req.Method == "notifications/progress" {
		time.Sleep(time.Second)
	}
	return c.Connection.Write(ctx, msg)
}

func TestCancellationBetweenReturnAndWrite(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.hasSession() && (!rt.overHTTP() || rt.carrier == overOwnRouting) }, func(r *rig) {
		// The response has to wait for progress that is still being written.
		r.around = func(c mcp.Connection) mcp.Connection { return slowProgressConn{c} }
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			go o.progress(ctx, 1) //nolint:errcheck // it is cancelled
			time.Sleep(time.Millisecond)
			return "ready", nil
		}
		r.start()
		call, mark := r.begin(r.within(time.Minute), "doomed"), r.caller.mark()
		time.Sleep(time.Second / 2)
		r.withdraw("too slow")
		call.wait()
		time.Sleep(time.Second)
		if got := r.caller.receivedSince(mark); slices.Contains(got, "response") {
			r.Errorf("the caller was sent %v", got)
		}
		if o := r.wantOutcomes(r.callee, mcp.OutcomeCancelled)[0]; !o.ResultLost {
			r.Errorf("the outcome is %+v", o)
		}
	})
}

func TestStrayCancellationsAreIgnored(t *testing.T) {
	onRoutes(t, route.hasSession, func(r *rig) {
		r.work = workFor(time.Second)
		r.start()
		r.call(context.Background(), "finished")
		finished := r.callee.received(r.method())[0].ID
		call := r.begin(context.Background(), "running")
		sameDigits, _ := jsonrpc.MakeID(r.callee.received(r.method())[1].ID.String())
		unknown, _ := jsonrpc.MakeID(999)
		for _, id := range []jsonrpc.ID{finished, sameDigits, unknown} {
			r.cancelID(id, "stray")
		}
		r.wantAnswer(call, "running", time.Second)
		r.wantOutcomes(r.callee, mcp.OutcomeAnswered, mcp.OutcomeAnswered)
		r.wantNoLogs()
	})
}

func TestStatelessHandlerIgnoresCancellations(t *testing.T) {
	onRoutes(t, route.stateless, func(r *rig) {
		r.work = workFor(time.Second)
		r.start()
		call := r.begin(context.Background(), "mine")
		id := r.serverSide.received("tools/call")[0].ID
		r.exchangeHTTP("POST", "", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+id.String()+`}}`).read()
		r.wantAnswer(call, "mine", time.Second)
	})
}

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
		r.link.freeze()
		r.wantError(call, context.DeadlineExceeded, 2*time.Second)
		r.link.restore()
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
