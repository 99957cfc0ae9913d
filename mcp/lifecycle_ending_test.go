package mcp_test

import (
	"context"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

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

func TestFaultyHandlerCostsOneRequest(t *testing.T) {
	faults := map[string]func() (mcp.Result, error){
		"panic":  func() (mcp.Result, error) { panic("secret") },
		"code 0": func() (mcp.Result, error) { return nil, &jsonrpc.Error{Message: "no code"} },
		"unencodable": func() (mcp.Result, error) {
			return &mcp.CallToolResult{Meta: mcp.Meta{"x": math.NaN()}}, nil
		},
		"Goexit": func() (mcp.Result, error) {
			runtime.Goexit()
			return nil, nil
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, everyRoute, func(r *rig) {
				r.start()
				faulty := make(chan struct{}, 1)
				faulty <- struct{}{}
				r.onReceipt(func(next mcp.MethodHandler) mcp.MethodHandler {
					return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
						select {
						case <-faulty:
							return fault()
						default:
							return next(ctx, method, req)
						}
					}
				})
				call := r.call(context.Background(), "first")
				r.wantCode(call, jsonrpc.CodeInternalError)
				r.wantAnswer(r.call(context.Background(), "second"), "second", 0)
				r.wantOutcomes(r.callee, mcp.OutcomeAnswered, mcp.OutcomeAnswered)
				if logs := r.callee.logged(); name == "panic" &&
					(len(logs) != 1 || logs[0].level != slog.LevelError || logs[0].attrs["panic"] != "secret" || strings.Contains(call.err.Error(), "secret")) {
					r.Errorf("the peer was told %q, and the log has %v", call.err, logs)
				}
			})
		})
	}
}

func TestNilResultNeverCrashes(t *testing.T) {
	for name, result := range map[string]mcp.Result{"untyped": nil, "typed": (*mcp.CallToolResult)(nil)} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, route.forward, func(r *rig) {
				r.start()
				r.onReceipt(func(mcp.MethodHandler) mcp.MethodHandler {
					return func(context.Context, string, mcp.Request) (mcp.Result, error) { return result, nil }
				})
				_, _ = r.cs.CallTool(context.Background(), &mcp.CallToolParams{Name: "work"}) // Any answer will do.
				r.wantOutcomes(r.caller, mcp.OutcomeAnswered)
				for _, entry := range r.callee.logged() {
					if entry.level == slog.LevelError {
						r.Errorf("the log has %v", entry)
					}
				}
			})
		})
	}
}
