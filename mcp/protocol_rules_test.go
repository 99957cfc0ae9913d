package mcp_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestProtocolModernRequestsShareNothing(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftInterviewer(1)
		ftTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return "", errors.Join(
				req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: req.Params.Arguments}),
				req.Session.Log(context.Background(), &mcp.LoggingMessageParams{Level: "error", Data: "of no request"}))
		})
		rich := strings.NewReplacer(`Capabilities":{}`, `Capabilities":{"elicitation":{}},"io.modelcontextprotocol/logLevel":"debug"`).Replace(ftModernMeta)
		out := ftPipe(t, s, strings.Join([]string{
			ftCallText(1, "talk", `{"n":1},`+rich), ftCallText(2, "talk", `{"n":2},`+ftModernMeta),
			ftCallText(3, "interview", `{},`+rich), ftCallText(4, "interview", `{},`+ftModernMeta),
		}, "\n"))
		ftEqual(t, strings.Count(out, "notifications/message"), 1)
		ftEqual(t, strings.Count(out, "input_required"), 1)
		ftContains(t, out, `{"n":1}`, "does not support elicitation")
	})
}

func TestProtocolListenStreamCarriesOnlyWhatWasAskedFor(t *testing.T) {
	for _, l := range []ftLink{ftModernPipe, ftModernHTTP, {"JSON responses", ftModern, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}}} {
		ftRun(t, l.name, func(t *testing.T) {
			opts := ftSubscribable(mcp.ServerOptions{})
			opts.SubscribeHandler = func(ctx context.Context, req *mcp.SubscribeRequest) error {
				return req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "subscribed"})
			}
			s, log := ftServer(opts), new(ftBuffer)
			s.AddResource(&mcp.Resource{URI: "file:///a"}, ftRead)
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.LoggingTransport{Transport: l.transport(t, s), Writer: log}, ftModern)
			ftOK(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}))
			ftOK(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
			s.RemoveTools("echo")
			ftOK(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
			ftSettle()
			var heard []any
			for line := range strings.Lines(log.String()) {
				if text, read := strings.CutPrefix(line, "read: "); read && strings.Contains(text, `"method"`) {
					msg := ftValue(t, []byte(text))
					heard = append(heard, ftAt(msg, "method"), ftAt(msg, "params", "_meta", mcp.MetaKeySubscriptionID) != nil)
				}
			}
			ftEqual(t, heard, []any{"notifications/subscriptions/acknowledged", true, "notifications/resources/updated", true})
		})
	}
}

func TestProtocolToolsAreNotOfferedToAModelThatTakesNone(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s, log := ftServer(nil), new(ftBuffer)
		s.AddTool(&mcp.Tool{Name: "agent", InputSchema: ftObject}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"a": ftInputs(ftLegacy)["agent"]}}, nil
		})
		c := mcp.NewClient(ftImpl, &mcp.ClientOptions{CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Content: ftWords}, nil
		}})
		cs := ftConnect(t, c, &mcp.LoggingTransport{Transport: l.transport(t, s), Writer: log}, l.version)
		ftFails(t, ftTry(t.Context(), cs, "agent"), "does not support sampling with tools")
		ftEqual(t, strings.Contains(log.String(), "toolChoice"), false)
	})
}
