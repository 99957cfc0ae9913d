package mcp_test

import (
	"context"
	"errors"
	"net/http"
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
		must(r.T, r.cs.SetLoggingLevel(context.Background(), &mcp.SetLoggingLevelParams{Level: "debug"}))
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
		r.byHand().post(cancelLine(id))
		r.wantAnswer(call, "mine", time.Second)
	})
}

func TestCancelledRequestGetsNoResponseOnStdio(t *testing.T) {
	onRoutes(t, route.legacyPipe, func(r *rig) {
		r.work = workAsTold
		out, _ := r.runOnLines(initializeLine(r.version), initializedLine, workLine(2, "block"), cancelLine(2), workLine(3, "next"))
		if strings.Contains(out, `"id":2`) || !strings.Contains(out, `"id":3`) {
			r.Errorf("the server wrote:\n%s", out)
		}
		r.wantOutcomes(r.callee, mcp.OutcomeCancelled, mcp.OutcomeAnswered)
		r.wantNoLogs()
	})
}

func TestCancelledRequestGetsNoResponseOnItsPOST(t *testing.T) {
	for name, work := range map[string]func(context.Context, workOrder) (string, error){
		"prompt handler": workUntilEnded, "stubborn handler": workFor(10 * time.Second),
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, func(rt route) bool { return rt.httpSession() && rt.forward() }, func(r *rig) {
				r.work = work
				raw, start := r.openByHand(), time.Now()
				time.AfterFunc(time.Second, func() { raw.post(cancelLine(2)) })
				resp := raw.post(workLine(2, "block"))
				body, kind := resp.body, resp.header.Get("Content-Type")
				if resp.status != http.StatusOK || kind != "text/event-stream" || strings.Contains(body, "jsonrpc") || time.Since(start) != time.Second {
					r.Errorf("after %v the POST ended with %d, %s, %q", time.Since(start), resp.status, kind, body)
				}
				time.Sleep(10 * time.Second)
				r.wantOutcomes(r.callee, mcp.OutcomeCancelled)
			})
		})
	}
}

func TestRestOfABatchIsAnswered(t *testing.T) {
	batch := "[" + workLine(2, "block") + "," + workLine(3, "other") + "]"
	onRoutes(t, func(rt route) bool { return rt.forward() && rt.hasSession() && !rt.modern() && rt.carrier != overSSE }, func(r *rig) {
		r.work, r.version = workAsTold, revisionMarch
		var out string
		if r.overHTTP() {
			raw := r.openByHand()
			time.AfterFunc(2*time.Second, func() { raw.post(cancelLine(2)) })
			out = raw.post(batch).body
			synctest.Wait()
		} else {
			out, _ = r.runOnLines(initializeLine(r.version), initializedLine, batch, cancelLine(2))
		}
		if strings.Contains(out, `"id":2`) || !strings.Contains(out, `"id":3`) {
			r.Errorf("the server wrote:\n%s", out)
		}
	})
}

func TestInitializeCannotBeCancelled(t *testing.T) {
	onRoutes(t, route.legacyPipe, func(r *rig) {
		r.build()
		r.onReceipt(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				time.Sleep(time.Second)
				return next(ctx, method, req)
			}
		})
		if out, _ := r.runOnLines(initializeLine(r.version), cancelLine(0)); !strings.Contains(out, `"id":0,"result"`) {
			r.Errorf("the server wrote:\n%s", out)
		}
	})
}
