package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// wantNoInvitationToResend checks that err matches nothing that callers retry on.
func (r *rig) wantNoInvitationToResend(err error) {
	r.Helper()
	for _, target := range []error{mcp.ErrConnectionClosed, mcp.ErrSessionMissing, mcp.ErrNotDelivered, io.EOF, io.ErrClosedPipe} {
		if errors.Is(err, target) {
			r.Errorf("the error %q matches %q", err, target)
		}
	}
}

// hijackNextPost has serve answer one POST, when the returned function says so.
func (r *rig) hijackNextPost(serve http.HandlerFunc) (arm func()) {
	var armed atomic.Bool
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		hit := req.Method == http.MethodPost && armed.CompareAndSwap(true, false)
		if hit {
			serve(w, req)
		}
		return hit
	}
	return func() { armed.Store(true) }
}

func TestErrorStatusFailsOneCall(t *testing.T) {
	for _, status := range []int{429, 500, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			onRoutes(t, func(rt route) bool { return rt.overHTTP() && rt.forward() }, func(r *rig) {
				arm := r.hijackNextPost(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Retry-After", "7")
					http.Error(w, "not now", status)
				})
				r.work = workFor(time.Second)
				r.start()
				other := r.begin(context.Background(), "other")
				arm()
				err := r.call(context.Background(), "refused").err
				if got, ok := errors.AsType[*mcp.HTTPError](err); !ok || got.StatusCode != status || got.RetryAfter != 7*time.Second {
					r.Errorf("the call returned %v", err)
				}
				if status != http.StatusTooManyRequests {
					r.wantNoInvitationToResend(err)
				}
				r.wantAnswer(other, "other", time.Second)
				r.wantAnswer(r.call(context.Background(), "next"), "next", time.Second)
				r.wantOutcomes(r.caller, mcp.OutcomeFailed, mcp.OutcomeAnswered, mcp.OutcomeAnswered)
				if sent := len(r.callee.received("tools/call")); sent != 3 {
					r.Errorf("three calls made %d requests", sent)
				}
			})
		})
	}
}

func TestBadResponseFailsOneCall(t *testing.T) {
	responses := map[string]struct{ contentType, body string }{
		"empty stream":     {"text/event-stream", ""},
		"cut event":        {"text/event-stream", `data: {"jsonrpc":"2.0","id`},
		"unreadable event": {"text/event-stream", "data: {nonsense\n\n"},
		"unreadable JSON":  {"application/json", "{nonsense"},
		"another id":       {"application/json", `{"jsonrpc":"2.0","id":999,"result":{}}`},
		"a page":           {"text/html", "<p>Sign in"},
	}
	for name, bad := range responses {
		t.Run(name, func(t *testing.T) {
			// The client reads a response the same way whichever server is behind it.
			onRoutes(t, func(rt route) bool { return rt.carrier == overOwnRouting && rt.forward() }, func(r *rig) {
				arm := r.hijackNextPost(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", bad.contentType)
					fmt.Fprint(w, bad.body)
				})
				r.work = workFor(time.Second)
				r.start()
				other := r.begin(context.Background(), "other")
				arm()
				call := r.call(r.within(time.Minute), "spoilt")
				if call.err == nil || call.took != 0 {
					r.Errorf("the call returned %v after %v", call.err, call.took)
				}
				r.wantNoInvitationToResend(call.err)
				r.wantAnswer(other, "other", time.Second)
				r.wantOutcomes(r.caller, mcp.OutcomeFailed, mcp.OutcomeAnswered)
			})
		})
	}
}

func TestBrokenStreamFailsOneCall(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.streamable() && rt.forward() && !rt.resumable() }, func(r *rig) {
		r.work = workFor(2 * time.Second)
		r.start()
		call := r.begin(context.Background(), "cut")
		time.Sleep(time.Second)
		r.network.sever()
		r.wantError(call, mcp.ErrStreamLost, time.Second)
		r.wantNoInvitationToResend(call.err)
		r.wantAnswer(r.call(context.Background(), "next"), "next", 2*time.Second)
		if sent := len(r.callee.received("tools/call")); sent != 2 {
			r.Errorf("two calls made %d requests", sent)
		}
	})
}

// The official SDK's error matches io.EOF here, so this one does too.
func TestConnectionThatClosesBeforeAnyResponse(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.streamable() && rt.forward() }, func(r *rig) {
		arm := r.hijackNextPost(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		r.start()
		arm()
		call := r.call(context.Background(), "cut")
		r.wantError(call, mcp.ErrStreamLost, 0)
		if !errors.Is(call.err, io.EOF) || errors.Is(call.err, mcp.ErrNotDelivered) {
			r.Errorf("the call returned %v", call.err)
		}
		r.wantAnswer(r.call(context.Background(), "next"), "next", 0)
	})
}

func TestRefusedConnectionFailsOneCall(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.streamable() && rt.forward() }, func(r *rig) {
		r.start()
		r.network.refusing.Store(true)
		r.network.sever()
		time.Sleep(time.Millisecond)
		r.wantError(r.call(context.Background(), "refused"), mcp.ErrNotDelivered, 0)
		r.network.refusing.Store(false)
		r.wantAnswer(r.call(context.Background(), "next"), "next", 0)
	})
}

func TestOversizedMessageFailsOneCall(t *testing.T) {
	// A hand-written Connection has its own limits.
	onRoutes(t, func(rt route) bool { return rt.carrier != overHandWritten }, func(r *rig) {
		r.maxMessage = 4096
		r.work = workFor(time.Second)
		r.start()
		other := r.begin(context.Background(), "other")
		call := r.call(r.within(time.Minute), strings.Repeat("x", 5000))
		if call.err == nil || !strings.Contains(call.err.Error(), "4096") || r.forward() && !errors.Is(call.err, mcp.ErrLimitExceeded) {
			r.Errorf("the call returned %v", call.err)
		}
		r.wantNoInvitationToResend(call.err)
		r.wantAnswer(other, "other", time.Second)
		r.wantAnswer(r.call(context.Background(), "next"), "next", time.Second)
	})
}

func TestMalformedLineCostsOnlyItself(t *testing.T) {
	onRoutes(t, route.legacyPipe, func(r *rig) {
		out, _ := r.runOnLines(initializeLine(r.version), initializedLine, "{nonsense", `{"jsonrpc":"2.0","id":2,"method":5}`, workLine(3, "next"))
		wantContains(r.T, out, "-32700", `"id":2,"error":{"code":-32600`, `"id":3,"result"`)
	})
}

// A failingConn cannot write an error response.
type failingConn struct {
	mcp.Connection
	err error
}

func (c failingConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	if resp, ok := msg.(*jsonrpc.Response); ok && resp.Error != nil {
		return fmt.Errorf("writing: %w", c.err)
	}
	return c.Connection.Write(ctx, msg)
}

func TestWriteErrorsCanBeInspected(t *testing.T) {
	onRoutes(t, func(rt route) bool { return !rt.overHTTP() }, func(r *rig) {
		broken := errors.New("the cable is cut")
		r.around = func(c mcp.Connection) mcp.Connection { return failingConn{c, broken} }
		r.work = func(context.Context, workOrder) (string, error) {
			return "", &jsonrpc.Error{Code: 42, Message: "refused"}
		}
		r.start()
		callee := r.calleeSession()
		r.wantError(r.call(context.Background(), "lost"), mcp.ErrConnectionClosed, 0)
		if o := r.wantOutcomes(r.callee, mcp.OutcomeUndeliverable)[0]; !errors.Is(o.Err, broken) {
			r.Errorf("the outcome's cause is %v", o.Err)
		}
		if err := callee.Wait(); !errors.Is(err, broken) {
			r.Errorf("Wait returned %v", err)
		}
	})
}
