package mcp_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
)

// These tests write the client's messages by hand, so that nothing on its side can
// hide a response.

const initializedLine = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

func initializeLine(version string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + version +
		`","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`
}

func workLine(id, text string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"work","arguments":{"text":"` + text + `"}}}`
}

func cancelLine(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}

// workAsTold blocks on the text "block", and otherwise takes a second.
func workAsTold(ctx context.Context, o workOrder) (string, error) {
	if o.text == "block" {
		return workUntilEnded(ctx, o)
	}
	return workFor(time.Second)(ctx, o)
}

// runOnLines has the server read lines, each once the last has had its effect, and
// then the end of its input. It returns the output, and how long Run took.
func (r *rig) runOnLines(lines ...string) (string, time.Duration) {
	r.Helper()
	if r.server == nil {
		r.build()
	}
	r.Cleanup(r.stop)
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	go func() {
		defer input.Close()
		for _, line := range lines {
			if _, err := io.WriteString(input, line+"\n"); err != nil {
				r.Errorf("writing to the server: %v", err)
			}
			synctest.Wait()
		}
	}()
	printed, start := make(chan []byte), time.Now()
	go func() {
		text, _ := io.ReadAll(output) // A pipe only ever ends.
		printed <- text
	}()
	if err := r.server.Run(context.Background(), r.wrap(&mcp.IOTransport{Reader: stdin, Writer: stdout})); err != nil {
		r.Errorf("Run: %v", err)
	}
	return string(<-printed), time.Since(start)
}

func legacyPipe(rt route) bool { return rt.carrier == overPipe && rt.forward() && !rt.modern() }

// openByHand serves the route and makes a legacy handshake. It returns the session's id.
func (r *rig) openByHand() string {
	r.build()
	r.Cleanup(r.stop)
	r.web = memnet.NewServer(r.tapHTTP(r.httpHandler()))
	resp := r.exchangeHTTP("POST", "", initializeLine(r.version))
	resp.read()
	id := resp.header.Get("Mcp-Session-Id")
	r.exchangeHTTP("POST", id, initializedLine).read()
	return id
}

func TestCancelledRequestGetsNoResponseOnStdio(t *testing.T) {
	onRoutes(t, legacyPipe, func(r *rig) {
		r.work = workAsTold
		out, _ := r.runOnLines(initializeLine(r.version), initializedLine, workLine("2", "block"), cancelLine("2"), workLine("3", "next"))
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
				id, start := r.openByHand(), time.Now()
				time.AfterFunc(time.Second, func() { r.exchangeHTTP("POST", id, cancelLine("2")).read() })
				resp := r.exchangeHTTP("POST", id, workLine("2", "block"))
				body, kind := resp.read(), resp.header.Get("Content-Type")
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
	batch := "[" + workLine("2", "block") + "," + workLine("3", "other") + "]"
	onRoutes(t, func(rt route) bool { return rt.forward() && rt.hasSession() && !rt.modern() && rt.carrier != overSSE }, func(r *rig) {
		r.work, r.version = workAsTold, revisionMarch
		var out string
		if r.overHTTP() {
			id := r.openByHand()
			time.AfterFunc(2*time.Second, func() { r.exchangeHTTP("POST", id, cancelLine("2")).read() })
			out = r.exchangeHTTP("POST", id, batch).read()
			synctest.Wait()
		} else {
			out, _ = r.runOnLines(initializeLine(r.version), initializedLine, batch, cancelLine("2"))
		}
		if strings.Contains(out, `"id":2`) || !strings.Contains(out, `"id":3`) {
			r.Errorf("the server wrote:\n%s", out)
		}
	})
}

func TestInitializeCannotBeCancelled(t *testing.T) {
	onRoutes(t, legacyPipe, func(r *rig) {
		r.build()
		r.onReceipt(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				time.Sleep(time.Second)
				return next(ctx, method, req)
			}
		})
		if out, _ := r.runOnLines(initializeLine(r.version), cancelLine("1")); !strings.Contains(out, `"id":1,"result"`) {
			r.Errorf("the server wrote:\n%s", out)
		}
	})
}

func TestEndOfInputIsAHalfClose(t *testing.T) {
	onRoutes(t, legacyPipe, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			if o.text != "ask" {
				return workAsTold(ctx, o)
			}
			start := time.Now()
			if err := o.session.Ping(ctx, nil); err == nil || time.Since(start) > 0 {
				r.Errorf("a call to a peer that has hung up returned %v after %v", err, time.Since(start))
			}
			return "asked", nil
		}
		out, took := r.runOnLines(initializeLine(r.version), initializedLine, workLine("2", "slow"), workLine("3", "block"), workLine("4", "ask"))
		for _, want := range []string{`"slow"`, `"id":3,"result"`, `"asked"`} {
			if !strings.Contains(out, want) {
				r.Errorf("the output lacks %s:\n%s", want, out)
			}
		}
		if took != mcp.DefaultGracePeriod {
			r.Errorf("Run took %v", took)
		}
	})
}

func TestRequestWhoseContextEndsOtherwiseIsAnswered(t *testing.T) {
	onRoutes(t, everyRoute, func(r *rig) {
		r.work = func(ctx context.Context, _ workOrder) (string, error) {
			<-ctx.Done()
			return "partial", nil
		}
		r.start()
		r.onReceipt(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				return next(ctx, method, req)
			}
		})
		r.wantAnswer(r.call(context.Background(), "endless"), "partial", time.Second)
		r.wantOutcomes(r.callee, mcp.OutcomeAnswered)
	})
}

func TestDeadlineOfHTTPMiddlewareIsAnswered(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.streamable() && rt.forward() }, func(r *rig) {
		r.work = func(ctx context.Context, _ workOrder) (string, error) {
			<-ctx.Done()
			return "partial", nil
		}
		r.intercept = func(_ http.ResponseWriter, req *http.Request) bool {
			if req.Method == http.MethodPost {
				ctx, cancel := context.WithTimeout(req.Context(), time.Second)
				r.Cleanup(cancel)
				*req = *req.WithContext(ctx)
			}
			return false
		}
		r.start()
		r.wantAnswer(r.call(context.Background(), "endless"), "partial", time.Second)
	})
}
