package mcp_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestValueThatTheProtocolForbidsIsNotDecoded(t *testing.T) {
	const text = `{"type":"text","text":"a"}`
	for _, test := range []struct {
		into         any
		json, reason string
	}{
		{new(mcp.CompleteReference), `{"type":"ref/tool"}`, "ref/tool"},
		{new(mcp.CompleteReference), `{"type":"ref/prompt","uri":"file:///a"}`, "URI"},
		{new(mcp.CompleteReference), `{"type":"ref/resource","name":"a"}`, "Name"},
		{new(mcp.CallToolResult), `{"content":[{"type":"text","text":5}]}`, "text: want"},
		{new(mcp.CallToolResult), `{"content":[{"type":"video"}]}`, "video"},
		{new(mcp.ClientCapabilities), `{"roots":true}`, "roots"},
		{new(mcp.SamplingMessage), `{"content":{"type":"resource_link"}}`, "resource_link"},
		{new(mcp.CreateMessageResult), `{"content":[` + text + `,` + text + `]}`, "2 content blocks"},
		{new(mcp.CreateMessageResult), `{"content":{"type":"tool_use"}}`, "CreateMessageWithToolsResult"},
		{new(mcp.CreateMessageResult), `{"model":1,"content":` + text + `}`, "model"},
	} {
		wantFailure(t, json.Unmarshal([]byte(test.json), test.into), test.reason)
	}
}

func TestValueThatTheProtocolForbidsIsNotEncoded(t *testing.T) {
	for _, test := range []struct {
		value  any
		reason string
	}{
		{&mcp.CompleteReference{Type: "ref/tool"}, "ref/tool"},
		{&mcp.CallToolResult{Content: []mcp.Content{nil}}, "nil content"},
		{&mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{nil}}, "nil content"},
		{mcp.InputRequestMap{"a": nil}, `"a" is nil`},
	} {
		wantFailure(t, errorOf(json.Marshal(test.value)), test.reason)
	}
}

func TestMessagesOfOneBlockComeBackAsTheyWent(t *testing.T) {
	for text, into := range map[string]any{
		`{"role":"user","content":{"type":"text","text":"a"}}`:                                         new(mcp.SamplingMessage),
		`{"role":"assistant","model":"m","stopReason":"endTurn","content":{"type":"text","text":"a"}}`: new(mcp.CreateMessageResult),
	} {
		must(t, json.Unmarshal([]byte(text), into))
		wantJSON(t, into, text)
	}
}

func TestPriorityOfZeroIsSentOnlyIfItWasSet(t *testing.T) {
	var a mcp.Annotations
	wantJSON(t, a, `{}`)
	a.SetPriority(0)
	wantJSON(t, a, `{"priority":0}`)
}

func TestOnlyIntegersTooLargeForAFloatBecomeNumbers(t *testing.T) {
	var res mcp.CallToolResult
	must(t, json.Unmarshal([]byte(`{"_meta":{"a":[1,9007199254740993,0.12345678901234567]}}`), &res))
	wantEqual(t, res.Meta, mcp.Meta{"a": []any{1.0, json.Number("9007199254740993"), 0.12345678901234567}})
}

func TestProgressTokenTravelsInMeta(t *testing.T) {
	for _, params := range []mcp.RequestParams{
		new(mcp.CallToolParams), new(mcp.CallToolParamsRaw), new(mcp.CancelledParams), new(mcp.CreateMessageParams),
		new(mcp.CreateMessageWithToolsParams), new(mcp.DiscoverParams), new(mcp.ElicitParams), new(mcp.GetPromptParams),
		new(mcp.InitializeParams), new(mcp.InitializedParams), new(mcp.ListPromptsParams), new(mcp.ListResourceTemplatesParams),
		new(mcp.ListResourcesParams), new(mcp.ListRootsParams), new(mcp.ListToolsParams), new(mcp.LoggingMessageParams),
		new(mcp.PingParams), new(mcp.PromptListChangedParams), new(mcp.ReadResourceParams), new(mcp.ResourceListChangedParams),
		new(mcp.RootsListChangedParams), new(mcp.SetLoggingLevelParams), new(mcp.ToolListChangedParams),
	} {
		t.Run(fmt.Sprintf("%T", params), func(t *testing.T) {
			params.SetProgressToken("token")
			wantEqual(t, params.GetProgressToken(), any("token"))
			text, err := json.Marshal(params)
			must(t, err)
			wantEqual(t, jsonAt(decodeJSON(t, text), "_meta", "progressToken"), any("token"))
			wantPanic(t, func() { params.SetProgressToken(0.5) }, "an int or a string")
		})
	}
}
