package mcp_test

import (
	"math"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestArgumentsAreSentAsAnObjectOrNotAtAll(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		cs := l.connect(t, echoServer(nil), nil)
		wantEqual(t, textOf(callTool(t, cs, "echo", "")), "{}")
		wantFailure(t, errorOf(cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: math.NaN()})), "encoding params")
		wantEqual(t, textOf(callTool(t, cs, "echo", `{"a":1}`)), `{"a":1}`)
	})
}

func TestResultOfAnUnknownTypeFailsItsCall(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cs := connectToModernScript(t, nil, func(req *jsonrpc.Request) string { return resultLine(req.ID, `{"resultType":"later"}`) })
		wantFailure(t, tryTool(t.Context(), cs, "any"), `"later"`)
		wantFailure(t, errorOf(cs.GetPrompt(t.Context(), nil)), `"later"`)
		wantFailure(t, errorOf(cs.ReadResource(t.Context(), nil)), `"later"`)
	})
}

func TestClientRefusesRequestsThatItCannotRead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ss, ctx := callableClient(t, revisionLegacy, nil), t.Context()
		wantCode(t, ss.Call(ctx, "example/unknown", nil, nil), jsonrpc.CodeMethodNotFound)
		wantCode(t, ss.Call(ctx, "sampling/createMessage", nil, nil), jsonrpc.CodeInvalidRequest)
		wantCode(t, ss.Call(ctx, "elicitation/create", nameForm, nil), jsonrpc.CodeInvalidParams)
		wantCode(t, ss.Call(ctx, "sampling/createMessage", &struct {
			mcp.ParamsBase
			Messages int `json:"messages"`
		}{}, nil), jsonrpc.CodeInvalidParams)
		must(t, ss.Ping(ctx, nil))
	})
}
