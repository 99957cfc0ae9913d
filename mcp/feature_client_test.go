package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// ftStepper returns a server whose tool steps reports progress once a second, as
// often as its argument n says.
func ftStepper() *mcp.Server {
	s := ftSleeper(mcp.Limits{})
	mcp.AddTool(s, &mcp.Tool{Name: "steps"}, func(ctx context.Context, req *mcp.CallToolRequest, in map[string]int) (*mcp.CallToolResult, any, error) {
		for i := 0; i < in["n"] && ctx.Err() == nil; i++ {
			time.Sleep(time.Second)
			if err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(i), Total: float64(in["n"])}); err != nil {
				return nil, nil, err
			}
		}
		return nil, nil, ctx.Err()
	})
	return s
}

func ftSteps(n int) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "steps", Arguments: map[string]int{"n": n}}
}

func TestFeatureCallTimeouts(t *testing.T) {
	const second = time.Second
	ftEachLink(t, func(t *testing.T, l ftLink) {
		for _, test := range []struct {
			most, deadline time.Duration
			params         *mcp.CallToolParams
			took           time.Duration
			want           error
		}{
			{0, 0, ftSteps(5), 2500 * time.Millisecond, context.DeadlineExceeded},
			{0, time.Hour, ftSteps(5), 5 * second, nil},
			{10 * second, 0, ftSteps(5), 5 * second, nil},
			{10 * second, 0, ftSteps(50), 10 * second, context.DeadlineExceeded},
			{10 * second, 0, &mcp.CallToolParams{Name: "sleep"}, 2500 * time.Millisecond, context.DeadlineExceeded},
		} {
			cs := l.connect(t, ftStepper(), &mcp.ClientOptions{CallTimeout: 2500 * time.Millisecond, MaxCallTimeout: test.most})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if test.deadline > 0 {
				ctx, cancel = context.WithTimeout(ctx, test.deadline)
				defer cancel()
			}
			start := time.Now()
			_, err := cs.CallTool(ctx, test.params)
			ftIs(t, err, test.want)
			ftEqual(t, time.Since(start), test.took)
		}
	})
}

func TestFeatureWithProgressKeepsCallsApart(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		cs := l.connect(t, ftStepper(), nil)
		var calls sync.WaitGroup
		for n := 1; n <= 4; n++ {
			calls.Go(func() {
				reports, params := 0, ftSteps(n)
				if n%2 == 0 {
					params.SetProgressToken(n)
				}
				_, err := cs.CallTool(mcp.WithProgress(t.Context(), func(p *mcp.ProgressNotificationParams) {
					ftEqual(t, [2]float64{p.Progress, p.Total}, [2]float64{float64(reports), float64(n)})
					reports++
				}), params)
				ftIs(t, err, nil)
				ftEqual(t, reports, n)
				ftEqual(t, len(params.Meta), 1-n%2)
			})
		}
		calls.Wait()
	})
}

// ftSpy notes the headers of each request to h.
func ftSpy(h http.Handler, seen *ftList[http.Header]) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.add(r.Header.Clone())
		h.ServeHTTP(w, r)
	})
}

func TestFeatureSetHeaderReachesEveryRequest(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		var seen ftList[http.Header]
		s := ftServer(nil)
		streamable := ftTransport(ftServe(t, ftSpy(ftHandler(t, s, nil), &seen)))
		web := ftServe(t, ftSpy(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil), &seen))
		for _, transport := range []interface {
			mcp.Transport
			SetHeader(key, value string)
		}{streamable, &mcp.SSEClientTransport{Endpoint: web.URL, HTTPClient: web.Client()}} {
			transport.SetHeader("x-tenant", "old")
			transport.SetHeader("X-Tenant", "a")
			transport.SetHeader("Content-Type", "text/plain")
			copied := *streamable
			copied.SetHeader("X-Tenant", "of the copy")
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, "")
			transport.SetHeader("X-Tenant", "too late")
			ftCall(t, cs, "echo", "{}")
			ftOK(t, cs.Close())
		}
		ftEqual(t, len(seen.all()), 10)
		for _, header := range seen.all() {
			ftEqual(t, header["X-Tenant"], []string{"a"})
		}
	})
}

func TestFeatureClientCachesWhatTheServerAllows(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var reads atomic.Int32
		s := ftServer(ftSubscribable(mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 60_000 }}))
		s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "file:///{x}"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: fmt.Sprint(reads.Add(1))}}}, nil
		})
		cs := l.connect(t, s, ftListener(new(ftList[string])))
		ftOK(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
		var got []string
		read := func(name string) {
			res, err := cs.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///" + name})
			ftOK(t, err)
			got = append(got, res.Contents[0].Text)
			res.Contents[0].Text = "changed by the caller"
		}
		read("a")
		read("b")
		read("a")
		ftOK(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
		ftSettle()
		read("a")
		read("b")
		time.Sleep(time.Minute)
		read("b")
		if l.version == ftModern {
			ftEqual(t, got, []string{"1", "2", "1", "3", "2", "4"})
		} else {
			ftEqual(t, got, []string{"1", "2", "3", "4", "5", "6"})
		}

		ftEqual(t, ftToolNames(t, cs), []string{"echo"})
		ftTool(s, "new", nil)
		ftSettle()
		ftEqual(t, ftToolNames(t, cs), []string{"echo", "new"})
	})
}
