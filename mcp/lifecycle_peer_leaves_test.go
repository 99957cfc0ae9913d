package mcp_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
)

func TestEndOfInputIsAHalfClose(t *testing.T) {
	onRoutes(t, route.legacyPipe, func(r *rig) {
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
		out, took := r.runOnLines(initializeLine(r.version), initializedLine, workLine(2, "slow"), workLine(3, "block"), workLine(4, "ask"))
		wantContains(r.T, out, `"slow"`, `"id":3,"result"`, `"asked"`)
		if took != mcp.DefaultGracePeriod {
			r.Errorf("Run took %v", took)
		}
	})
}

func TestDeleteDoesNotWaitForAPing(t *testing.T) {
	onRoutes(t, func(rt route) bool { return rt.httpSession() && rt.reverse }, func(r *rig) {
		r.keepAlive()
		raw := r.openByHand()
		stream, _ := raw.stream(http.MethodGet, "")
		ss := r.ss()
		time.Sleep(2*time.Second + time.Millisecond)
		start := time.Now()
		resp := raw.do(http.MethodDelete, "")
		if resp.status != http.StatusNoContent || time.Since(start) != 0 {
			r.Errorf("after %v DELETE had got %d", time.Since(start), resp.status)
		}
		synctest.Wait()
		wantContains(r.T, stream.String(), `"ping"`, "(ended)")
		r.wantTook(0, ss.Wait)
		time.Sleep(time.Minute)
		r.wantNoLogs()
	})
}

func TestDeleteWaitsForNothing(t *testing.T) {
	onRoutes(t, route.httpSession, func(r *rig) {
		r.work = func(ctx context.Context, o workOrder) (string, error) {
			<-ctx.Done()
			if cause := context.Cause(ctx); r.forward() && (!errors.Is(cause, mcp.ErrSessionDeleted) || !errors.Is(cause, mcp.ErrSessionEnded)) {
				r.Errorf("the handler's context ended for %v", cause)
			}
			return "partial", nil
		}
		r.start()
		call := r.begin(context.Background(), "endless")
		start := time.Now()
		if r.byHand().do(http.MethodDelete, ""); time.Since(start) != 0 {
			r.Errorf("DELETE took %v", time.Since(start))
		}
		if r.reverse {
			r.wantError(call, mcp.ErrSessionDeleted, 0)
		} else {
			r.wantAnswer(call, "partial", 0)
		}
	})
}

func TestLostPeerFailsCallsAtOnce(t *testing.T) {
	onRoutes(t, func(rt route) bool { return !rt.streamable() }, func(r *rig) {
		r.work = workUntilEnded
		r.start()
		call := r.begin(context.Background(), "endless")
		time.Sleep(time.Second)
		r.network.sever()
		r.wantError(call, mcp.ErrSessionEnded, time.Second)
		r.wantOutcomes(r.caller, mcp.OutcomeFailed)
	})
}

// One call finds the session gone while the answer to another is on its way.
func TestSessionIsLostWithAnAnswerOnItsWay(t *testing.T) {
	for delay, arrives := range map[time.Duration]bool{50 * time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			server := mcp.NewServer(testImpl, nil)
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
			site := memnet.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				rec := httptest.NewRecorder()
				handler.ServeHTTP(rec, req)
				if strings.Contains(rec.Body.String(), `"tools":[`) {
					select {
					case <-time.After(delay):
					case <-req.Context().Done():
					}
				}
				maps.Copy(w.Header(), rec.Header())
				w.WriteHeader(rec.Code)
				_, _ = rec.Body.WriteTo(w) // The client reports what it misses.
			}))
			defer site.Close()
			transport := &mcp.StreamableClientTransport{Endpoint: site.URL, HTTPClient: site.Client(), DisableStandaloneSSE: true}
			cs, err := mcp.NewClient(testImpl, nil).Connect(t.Context(), transport, nil)
			must(t, err)
			listed := make(chan error)
			go func() {
				_, err := cs.ListTools(context.Background(), nil)
				listed <- err
			}()
			synctest.Wait()
			must(t, handler.Shutdown(t.Context()))
			began := time.Now()
			for range 2 {
				if err := cs.Ping(t.Context(), nil); !errors.Is(err, mcp.ErrSessionMissing) || !errors.Is(err, mcp.ErrNotDelivered) {
					t.Errorf("Ping = %v, want the session to be missing", err)
				}
			}
			if err := <-listed; (err == nil) != arrives || errors.Is(err, mcp.ErrNotDelivered) {
				t.Errorf("the call that ran gave %v; ErrNotDelivered is %t", err, errors.Is(err, mcp.ErrNotDelivered))
			}
			if err := cs.Wait(); !errors.Is(err, mcp.ErrSessionMissing) || time.Since(began) != min(delay, time.Second) {
				t.Errorf("Wait = %v after %v", err, time.Since(began))
			}
		})
	}
}
