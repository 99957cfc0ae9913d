package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func TestSubscriptionsReachOnlyTheirClient(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		var mine, theirs journal[string]
		s := echoServer(subscribable(mcp.ServerOptions{}))
		s.AddResource(&mcp.Resource{URI: "file:///a"}, fixedResource)
		cs := l.connect(t, s, listeningTo(&mine))
		l.connect(t, s, listeningTo(&theirs))
		update := func(uri string) {
			must(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri}))
			settle()
		}
		for range 2 {
			must(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
		}
		update("file:///a")
		update("file:///b")
		must(t, cs.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "file:///a"}))
		settle()
		update("file:///a")
		wantEqual(t, mine.all(), []string{"file:///a"})
		wantEqual(t, theirs.all(), nil)
	})
}

func TestListenStreamCarriesOnlyWhatWasAskedFor(t *testing.T) {
	for _, l := range []link{modernPipe, modernHTTP, {"JSON responses", revisionModern, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}}} {
		runInBubble(t, l.name, func(t *testing.T) {
			opts := subscribable(mcp.ServerOptions{})
			opts.SubscribeHandler = func(ctx context.Context, req *mcp.SubscribeRequest) error {
				return req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "subscribed"})
			}
			s, log := echoServer(opts), new(transcript)
			s.AddResource(&mcp.Resource{URI: "file:///a"}, fixedResource)
			cs := connect(t, mcp.NewClient(testImpl, nil), &mcp.LoggingTransport{Transport: l.transport(t, s), Writer: log}, revisionModern)
			must(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}))
			must(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
			s.RemoveTools("echo")
			must(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
			settle()
			var heard []any
			for line := range strings.Lines(log.String()) {
				if text, read := strings.CutPrefix(line, "read: "); read && strings.Contains(text, `"method"`) {
					msg := decodeJSON(t, []byte(text))
					heard = append(heard, jsonAt(msg, "method"), jsonAt(msg, "params", "_meta", mcp.MetaKeySubscriptionID) != nil)
				}
			}
			wantEqual(t, heard, []any{"notifications/subscriptions/acknowledged", true, "notifications/resources/updated", true})
		})
	}
}

func TestBurstOfChangesIsAnnouncedOnce(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		var news journal[bool]
		s := echoServer(nil)
		l.connect(t, s, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { news.add(true) }})
		for i := range 100 {
			addTextTool(s, fmt.Sprint("tool", i), nil)
		}
		addTextTool(s, "echo", nil)
		s.RemoveTools("tool0")
		time.Sleep(time.Second)
		wantEqual(t, len(news.all()), 1)
	})
}
