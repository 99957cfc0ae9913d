package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func TestFeatureHandlerServesTheRevisionsOfItsMode(t *testing.T) {
	for name, test := range map[string]struct {
		opts   mcp.StreamableHTTPOptions
		latest string
	}{
		"sessions":     {mcp.StreamableHTTPOptions{}, ftLegacy},
		"Stateless":    {mcp.StreamableHTTPOptions{Stateless: true}, ftModern},
		"AllRevisions": {mcp.StreamableHTTPOptions{AllRevisions: true}, ftModern},
		"JSONResponse": {mcp.StreamableHTTPOptions{AllRevisions: true, JSONResponse: true}, ftModern},
	} {
		ftRun(t, name, func(t *testing.T) {
			s := ftServer(nil)
			ftTool(s, "version", func(_ context.Context, req *mcp.CallToolRequest) (string, error) { return req.ProtocolVersion(), nil })
			transport := ftLink{http: &test.opts}.transport(t, s)
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, "")
			ftEqual(t, ftText(ftCall(t, cs, "version", "{}")), test.latest)
			ftEqual(t, cs.ID() != "", test.latest == ftLegacy)
			for _, version := range mcp.SupportedProtocolVersions()[1:] {
				cs := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, version)
				ftEqual(t, ftText(ftCall(t, cs, "version", "{}")), version)
				ftEqual(t, cs.ID() == "", test.opts.Stateless)
			}
		})
	}
}

func TestFeatureBatchesWhereTheRevisionHasThem(t *testing.T) {
	batch := "[" + ftCallText(1, "echo", "{}") + `,{"jsonrpc":"2.0","method":"example/note"},` + ftCallText(`"b"`, "unknown", "{}") + "]"
	for _, version := range mcp.SupportedProtocolVersions()[1:] {
		allowed := version <= "2025-03-26"
		ftRun(t, version+" pipe", func(t *testing.T) {
			_, out, _ := strings.Cut(ftPipe(t, ftServer(nil), ftHello(version)+"\n"+batch+"\n"), "\n")
			if !allowed {
				ftContains(t, out, "-32600")
				return
			}
			ftEqual(t, len(ftValue(t, []byte(out)).([]any)), 2)
			ftContains(t, out, `"id":1,"result"`, `"id":"b","error"`)
		})
		for _, asJSON := range []bool{false, true} {
			ftRun(t, fmt.Sprint(version, " HTTP ", asJSON), func(t *testing.T) {
				raw := ftRawClient(t, ftServer(nil), &mcp.StreamableHTTPOptions{JSONResponse: asJSON}).open(version)
				if !allowed {
					raw.want(http.StatusBadRequest, raw.post(batch), "-32600")
					return
				}
				raw.want(http.StatusOK, raw.post(batch), `"id":1,"result"`, `"id":"b","error"`)
				raw.want(http.StatusAccepted, raw.post(`[{"jsonrpc":"2.0","method":"example/note"}]`))
				raw.want(http.StatusBadRequest, raw.post(`[]`), "-32600")
				if reply := raw.post("[" + ftPing + "]"); asJSON {
					ftEqual(t, len(ftValue(t, []byte(reply.body)).([]any)), 1)
				}
			})
		}
	}
}

func TestFeatureCallIsResumedAfterCloseSSEStream(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		var runs atomic.Int32
		ftTool(s, "poll", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			runs.Add(1)
			for step := range 8 {
				req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 2 * time.Second})
				if err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(step)}); err != nil {
					return "", err
				}
				time.Sleep(1500 * time.Millisecond)
			}
			return "done", nil
		})
		cs := ftLink{version: ftLegacy, http: &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}}.connect(t, s, nil)
		var steps []float64
		ftOK(t, ftTry(mcp.WithProgress(t.Context(), func(p *mcp.ProgressNotificationParams) { steps = append(steps, p.Progress) }), cs, "poll"))
		ftEqual(t, steps, []float64{0, 1, 2, 3, 4, 5, 6, 7})
		ftEqual(t, runs.Load(), 1)
	})
}

func ftLastEventID(t *testing.T, events *ftBuffer) string {
	t.Helper()
	ids := regexp.MustCompile(`(?m)^id: ?(.+)$`).FindAllStringSubmatch(events.String(), -1)
	if ids == nil {
		t.Fatalf("no event id in %q", events)
	}
	return ids[len(ids)-1][1]
}

func TestFeatureDroppedStreamsAreReplayed(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "slow", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			err := req.Session.Notify(ctx, "example/before", nil)
			time.Sleep(time.Second)
			return "late", err
		})
		raw := ftRawClient(t, s, &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}).open(ftLegacy)
		call, hangUp := raw.stream(http.MethodPost, ftCallText(1, "slow", "{}"))
		hangUp()
		time.Sleep(2 * time.Second)

		stranger := raw.open(ftLegacy)
		stolen, _ := stranger.stream(http.MethodGet, "", "Last-Event-ID", ftLastEventID(t, call))
		ftEqual(t, strings.Contains(stolen.String(), "late"), false)
		rest := raw.want(http.StatusOK, raw.do(http.MethodGet, "", "Last-Event-ID", ftLastEventID(t, call)), "late")
		ftEqual(t, strings.Contains(rest.body, "example/before"), false)

		news, hangUp := raw.stream(http.MethodGet, "")
		s.RemoveTools("slow")
		ftSettle()
		hangUp()
		ftSettle()
		s.AddPrompt(&mcp.Prompt{Name: "p"}, ftPrompt)
		ftSettle()
		missed, _ := raw.stream(http.MethodGet, "", "Last-Event-ID", ftLastEventID(t, news))
		ftEqual(t, strings.Count(missed.String(), "list_changed"), 1)
		ftContains(t, missed.String(), "prompts/list_changed")
		raw.want(http.StatusBadRequest, raw.do(http.MethodGet, "", "Last-Event-ID", "nonsense"))
	})
}

func TestFeatureSessionTimeoutCountsIdleTimeOnly(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "slow", func(ctx context.Context, _ *mcp.CallToolRequest) (string, error) {
			time.Sleep(5 * time.Minute)
			return "done", ctx.Err()
		})
		raw := ftRawClient(t, s, &mcp.StreamableHTTPOptions{SessionTimeout: time.Minute}).open(ftLegacy)
		raw.want(http.StatusOK, raw.post(ftCallText(1, "slow", "{}")), "done")
		time.Sleep(59 * time.Second)
		raw.want(http.StatusOK, raw.post(ftPing))
		time.Sleep(61 * time.Second)
		raw.want(http.StatusNotFound, raw.post(ftPing))
	})
}

func TestFeatureBusySessionIsNotEvicted(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "slow", func(context.Context, *mcp.CallToolRequest) (string, error) {
			time.Sleep(time.Second)
			return "done", nil
		})
		anonymous := ftRawClient(t, s, &mcp.StreamableHTTPOptions{MaxSessions: 1})
		first := anonymous.open(ftLegacy)
		call, _ := first.stream(http.MethodPost, ftCallText(1, "slow", "{}"))
		refusal := anonymous.want(http.StatusServiceUnavailable, anonymous.post(ftHello(ftLegacy)), "MaxSessions")
		ftEqual(t, refusal.header.Get("Retry-After"), "1")
		time.Sleep(time.Second)
		ftContains(t, call.String(), "done")
		anonymous.open(ftLegacy)
		first.want(http.StatusNotFound, first.post(ftPing))
	})
}
