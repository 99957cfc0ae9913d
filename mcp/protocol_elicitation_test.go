package mcp_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestRequiredPagesReachTheCaller(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		mcp.AddTool(s, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			return nil, nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{{Message: "Sign in", URL: "https://example.com", ElicitationID: "visit"}})
		})
		cs := legacyHTTP.connect(t, s, nil)
		pages, ok, err := mcp.ParseURLElicitationRequiredError(tryTool(t.Context(), cs, "pay"))
		must(t, err)
		wantEqual(t, ok, true)
		wantJSON(t, pages, `[{"mode":"url","message":"Sign in","url":"https://example.com","elicitationId":"visit"}]`)

		_, ok, err = mcp.ParseURLElicitationRequiredError(tryTool(t.Context(), cs, "unknown"))
		must(t, err)
		wantEqual(t, ok, false)
	})
	wantPanic(t, func() { _ = mcp.URLElicitationRequiredError([]*mcp.ElicitParams{nameForm}) }, "URL mode")
}

func TestMalformedRequiredPagesAreExplained(t *testing.T) {
	for data, reason := range map[string]string{
		``:                        "reading",
		`{"elicitations":5}`:      "reading",
		`null`:                    "no elicitations",
		`{"elicitations":[null]}`: "elicitation 0",
		`{"elicitations":[{"mode":"url","url":"https://example.com"}]}`: "an id",
	} {
		pages, ok, err := mcp.ParseURLElicitationRequiredError(&jsonrpc.Error{Code: mcp.CodeURLElicitationRequired, Data: json.RawMessage(data)})
		wantEqual(t, ok && pages == nil, true)
		wantFailure(t, err, reason)
	}
}
