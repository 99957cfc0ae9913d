package mcp_test

import (
	"context"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestOptionsThatContradictThemselvesPanic(t *testing.T) {
	subscribing := subscribable(mcp.ServerOptions{})
	for reason, opts := range map[string]*mcp.ServerOptions{
		"page size":                   {PageSize: -1},
		"requires UnsubscribeHandler": {SubscribeHandler: subscribing.SubscribeHandler},
		"requires SubscribeHandler":   {UnsubscribeHandler: subscribing.UnsubscribeHandler},
		"2030-01-01":                  {SupportedProtocolVersions: []string{revisionModern, "2030-01-01"}},
	} {
		wantPanic(t, func() { mcp.NewServer(testImpl, opts) }, reason)
	}
	both := parrot()
	both.CreateMessageHandler = func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { return nil, nil }
	wantPanic(t, func() { mcp.NewClient(testImpl, both) }, "cannot set both")
	wantPanic(t, func() { mcp.NewClient(nil, nil) }, "nil Implementation")
	wantPanic(t, func() { mcp.NewServer(nil, nil) }, "nil Implementation")
}

func TestRequiredParamsMayNotBeNil(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s, ctx := echoServer(subscribable(mcp.ServerOptions{})), t.Context()
		cs := legacyPipe.connect(t, s, userAnswering())
		ss := onlySession(t, s)
		for _, err := range []error{
			cs.SetLoggingLevel(ctx, nil), cs.Subscribe(ctx, nil), cs.Unsubscribe(ctx, nil),
			s.ResourceUpdated(ctx, nil), ss.NotifyResourceUpdated(ctx, nil), ss.Log(ctx, nil), ss.NotifyElicitationComplete(ctx, nil),
			errorOf(ss.Elicit(ctx, nil)), errorOf(mcp.Ask(new(mcp.CallToolRequest), "q", nil)),
		} {
			wantCode(t, err, jsonrpc.CodeInvalidParams)
		}
	})
}
