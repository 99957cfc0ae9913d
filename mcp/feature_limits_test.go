package mcp_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// ftPadded returns a ping of exactly size bytes.
func ftPadded(size int) string {
	const head, tail = `{"jsonrpc":"2.0","id":7,"method":"ping","params":{"pad":"`, `"}}`
	return head + strings.Repeat("x", size-len(head)-len(tail)) + tail
}

// ftNested returns a ping that nests exactly depth deep.
func ftNested(depth int) string {
	return `{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + `}}`
}

func ftBatchOf(n int) string { return "[" + strings.Repeat(ftPing+",", n-1) + ftPing + "]" }

func TestFeatureDefaultLimitsOnAPipe(t *testing.T) {
	for _, test := range []struct {
		option     string
		build      func(int) string
		limit, far int
	}{
		{"MaxLineLength", ftPadded, mcp.DefaultMaxLineLength, 2 * mcp.DefaultMaxLineLength},
		{"MaxDepth", ftNested, 1000, 1_000_000},
		{"MaxBatch", ftBatchOf, 1000, 50_000},
	} {
		ftRun(t, test.option, func(t *testing.T) {
			out := ftPipe(t, ftServer(nil), test.build(test.limit)+"\n")
			ftEqual(t, strings.Contains(out, `"result"`) && !strings.Contains(out, `"error"`), true)
			for _, size := range []int{test.limit + 1, test.far} {
				ftContains(t, ftPipe(t, ftServer(nil), test.build(size)+"\n"+ftPing), `"error"`, test.option, `"id":1,"result"`)
			}
		})
	}
}

func TestFeatureDefaultLimitsOnHTTP(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		raw := ftRawClient(t, ftServer(nil), nil).open("2025-03-26")
		raw.want(http.StatusOK, raw.post(ftPadded(4<<20)), `"result"`)
		raw.want(http.StatusRequestEntityTooLarge, raw.post(ftPadded(4<<20+1)), "request body exceeds 4194304 bytes", "MaxRequestBodyBytes")
		raw.want(http.StatusOK, raw.post(ftNested(1000)), `"result"`)
		raw.want(http.StatusBadRequest, raw.post(ftNested(1_000_000)), "-32700", "MaxDepth")
		ftEqual(t, strings.Count(raw.post(ftBatchOf(1000)).body, `"result"`), 1000)
		raw.want(http.StatusBadRequest, raw.post(ftBatchOf(1001)), "MaxBatch")
		raw.want(http.StatusOK, raw.post(ftPing), `"result"`)
	})
}

func TestFeatureOversizedResultFailsAlone(t *testing.T) {
	for name, opts := range map[string]*mcp.StreamableHTTPOptions{"events": {}, "JSON": {JSONResponse: true}, "modern": {Stateless: true}} {
		ftRun(t, name, func(t *testing.T) {
			transport := ftTransport(ftServe(t, ftHandler(t, ftServer(&mcp.ServerOptions{Logger: ftQuiet}), opts)))
			transport.MaxEventSize = 2000
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, "")
			_, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"a": strings.Repeat("x", 1<<20)}})
			ftIs(t, err, mcp.ErrLimitExceeded)
			ftFails(t, err, "MaxEventSize")
			ftCall(t, cs, "echo", `{"a":"`+strings.Repeat("x", 1700)+`"}`)
		})
	}
}

func ftSleeper(limits mcp.Limits) *mcp.Server {
	s := ftServer(&mcp.ServerOptions{Logger: ftQuiet, Limits: limits})
	for _, name := range []string{"sleep", "nap"} {
		ftTool(s, name, func(ctx context.Context, _ *mcp.CallToolRequest) (string, error) {
			select {
			case <-time.After(time.Minute):
				return "rested", nil
			case <-ctx.Done():
				return "woken", nil
			}
		})
	}
	return s
}

// ftRefusals makes n calls at once, and counts those that are refused.
func ftRefusals(t *testing.T, cs *mcp.ClientSession, n int, option string) int {
	var calls sync.WaitGroup
	var refused ftList[error]
	ftSettle() // A handler keeps its place until just after its answer is written.
	start := time.Now()
	for range n {
		calls.Go(func() {
			if err := ftTry(t.Context(), cs, "sleep"); err != nil {
				refused.add(err)
				ftCode(t, err, mcp.CodeUnavailable)
				ftContains(t, err.Error(), option)
				ftEqual(t, time.Since(start), 0)
			}
		})
	}
	calls.Wait()
	return len(refused.all())
}

func TestFeatureSessionRunsAndQueuesOnlySoMany(t *testing.T) {
	for _, l := range []ftLink{ftModernPipe, ftLegacyPipe, ftLegacyHTTP} {
		ftRun(t, l.name, func(t *testing.T) {
			cs := l.connect(t, ftSleeper(mcp.Limits{MaxConcurrentRequests: 3}), nil)
			ftEqual(t, ftRefusals(t, cs, 6, ""), 0)
			ftEqual(t, ftRefusals(t, cs, 60, "MaxConcurrentRequests"), 54)
		})
	}
}

func TestFeatureCallLimitsBoundConcurrency(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftSleeper(mcp.Limits{})
		cs := l.connect(t, s, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
		s.SetCallLimits(mcp.CallLimits{MaxConcurrent: 3})
		ftEqual(t, ftRefusals(t, cs, 3, ""), 0)
		ftEqual(t, ftRefusals(t, cs, 30, "MaxConcurrent"), 27)

		s.SetCallLimits(mcp.CallLimits{MaxConcurrent: 1})
		ctx, cancel := context.WithCancel(t.Context())
		go func() { ftIs(t, ftTry(ctx, cs, "sleep"), context.Canceled) }()
		ftSettle()
		ftOK(t, cs.Ping(t.Context(), nil))
		wait, hinted := mcp.RetryAfter(ftTry(t.Context(), cs, "echo"))
		ftEqual(t, hinted && wait > 0, true)
		cancel()
		ftSettle()
		ftOK(t, ftTry(t.Context(), cs, "echo"))

		s.SetCallLimits(mcp.CallLimits{})
		ftEqual(t, ftRefusals(t, cs, 30, ""), 0)
	})
}

func TestFeatureCallLimitsBoundRate(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(nil)
		s.SetCallLimits(mcp.CallLimits{PerSecond: 2, Burst: 3})
		cs := l.connect(t, s, nil)
		for range 3 {
			ftOK(t, ftTry(t.Context(), cs, "echo"))
		}
		for range 5 {
			wait, _ := mcp.RetryAfter(ftTry(t.Context(), cs, "echo"))
			ftEqual(t, wait, 500*time.Millisecond)
		}
		ftOK(t, ftTry(t.Context(), ftLegacyPipe.connect(t, s, nil), "echo"))
		time.Sleep(500 * time.Millisecond)
		ftOK(t, ftTry(t.Context(), cs, "echo"))
		ftFails(t, ftTry(t.Context(), cs, "echo"), "PerSecond")
	})
}

func TestFeatureToolTimeouts(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftSleeper(mcp.Limits{})
		s.SetCallLimits(mcp.CallLimits{ToolTimeout: time.Second, ToolTimeouts: map[string]time.Duration{"sleep": 0}})
		cs, start := l.connect(t, s, nil), time.Now()
		ftEqual(t, ftText(ftCall(t, cs, "nap", "{}")), "woken")
		ftEqual(t, time.Since(start), time.Second)
		ftEqual(t, ftText(ftCall(t, cs, "sleep", "{}")), "rested")
	})
}
