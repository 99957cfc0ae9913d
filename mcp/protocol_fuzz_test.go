package mcp_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// Whatever a call holds, it gets one answer, and no handler of the SDK's panics.
func FuzzServerAnswersEveryCall(f *testing.F) {
	for _, method := range []string{
		"initialize", "server/discover", "tools/list", "tools/call", "prompts/get", "resources/read", "resources/subscribe",
		"subscriptions/listen", "completion/complete", "logging/setLevel", "notifications/progress", "unknown",
	} {
		for _, params := range []string{
			`null`, `[]`, `{"name":null,"uri":7,"ref":null,"_meta":[]}`, `{"name":"blocks","arguments":{"tags":[1]},"uri":"file:///t/%"}`,
			`{"name":"asks","requestState":"s","inputResponses":{"a":null},"notifications":{},` + modernMeta + `}`,
		} {
			f.Add(method, params)
		}
	}
	f.Fuzz(func(t *testing.T, method, params string) {
		id, _ := jsonrpc.MakeID("fuzz")
		line, err := jsonrpc.EncodeMessage(&jsonrpc.Request{ID: id, Method: method, Params: json.RawMessage(params)})
		if err != nil {
			t.Skip("the params are not JSON")
		}
		inBubble(t, func(t *testing.T) {
			answers := 0
			for text := range strings.Lines(outputFor(t, allFeaturesServer(), initializeLine(revisionLegacy)+"\n"+string(line))) {
				msg, err := jsonrpc.DecodeMessage([]byte(text))
				must(t, err)
				if resp, ok := msg.(*jsonrpc.Response); ok && resp.ID == id {
					answers++
					wantEqual(t, resp.Error != nil && strings.Contains(resp.Error.Error(), "panicked"), false)
				}
			}
			wantEqual(t, answers, 1)
		})
	})
}

// Whatever a server answers, each call returns.
func FuzzClientSurvivesEveryResult(f *testing.F) {
	for _, seed := range []string{
		`null`, `[]`, `{}`, `{"tools":[null],"prompts":[null],"content":[null],"contents":[null],"messages":[null],"nextCursor":""}`,
		`{"tools":[{"name":"t","inputSchema":{"x-mcp-header":1}}],"ttlMs":1e30,"content":[{"type":"new"}]}`,
		`{"resultType":"input_required","inputRequests":{"a":{"method":"elicitation/create","params":null},"b":{"method":"roots/list"}}}`,
		`{"resultType":"input_required","inputRequests":{"a":{"method":"sampling/createMessage","params":{"messages":[null]}}}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, result string) {
		if !json.Valid([]byte(result)) || strings.ContainsAny(result, "\r\n") {
			t.Skip("it is not one line of JSON")
		}
		inBubble(t, func(t *testing.T) {
			opts := &mcp.ClientOptions{
				Logger: quietLogger, Limits: mcp.Limits{MaxListPages: 3}, ElicitationHandler: userAnswering().ElicitationHandler,
				CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
					return &mcp.CreateMessageResult{Content: fullText}, nil
				},
			}
			cs := connectToModernScript(t, opts, func(req *jsonrpc.Request) string { return resultLine(req.ID, result) })
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			returned := func(_ any, err error) {
				if ctx.Err() != nil || err != nil && strings.Contains(err.Error(), "panicked") {
					t.Errorf("a call hung or panicked: %v", err)
				}
			}
			for tool, err := range cs.Tools(ctx, nil) {
				returned(tool, err)
			}
			returned(cs.CallTool(ctx, &mcp.CallToolParams{Name: "t"}))
			returned(cs.GetPrompt(ctx, nil))
			returned(cs.ReadResource(ctx, nil))
		})
	})
}

// What a protocol type has written, it reads back as the same.
func FuzzProtocolTypes(f *testing.F) {
	for _, seed := range []string{
		`{}`, doneResult, `{"type":"resource","resource":{"blob":""},"annotations":{"priority":0}}`,
		`{"a":{"method":"roots/list"}}`, `{"a":{"action":"accept"}}`, `{"role":"user","content":[{"type":"tool_use"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) || !utf8.Valid(text) || text[0] != '{' {
			t.Skip("it is not a JSON object")
		}
		for _, name := range slices.Sorted(maps.Keys(codecs)) {
			if once, err := codecs[name](text); err == nil {
				if twice, err := codecs[name](once); err != nil || string(twice) != string(once) {
					t.Errorf("%s: %s comes back as %s, %v", name, once, twice, err)
				}
			}
		}
	})
}
