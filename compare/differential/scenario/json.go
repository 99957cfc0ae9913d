package scenario

import (
	"encoding/json"
	"fmt"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func encodeValues(r *run) {
	lowest := new(mcp.Annotations)
	lowest.SetPriority(0)
	for _, v := range []any{
		&mcp.TextContent{}, &mcp.ImageContent{}, &mcp.AudioContent{}, &mcp.ResourceLink{}, &mcp.EmbeddedResource{},
		&mcp.ToolUseContent{}, &mcp.ToolResultContent{},
		&mcp.ToolResultContent{ToolUseID: "1", Content: text("a").Content, StructuredContent: number{1}, IsError: true},
		&mcp.ResourceContents{}, &mcp.ResourceContents{Blob: []byte{}}, &mcp.ResourceContents{Text: "a", Blob: []byte{1}},
		&mcp.Annotations{}, lowest, &mcp.ToolAnnotations{}, &mcp.Tool{}, &mcp.Prompt{}, &mcp.Resource{}, &mcp.ResourceTemplate{},
		&mcp.CallToolResult{}, &mcp.GetPromptResult{}, &mcp.ReadResourceResult{}, &mcp.ListToolsResult{}, &mcp.CompleteResult{},
		&mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}}, &mcp.CallToolResult{RequestState: "s"},
		&mcp.CompleteReference{}, &mcp.CompleteReference{Type: "ref/prompt", URI: "test:/a"},
		&mcp.SamplingMessageV2{}, &mcp.SamplingMessageV2{Content: text("a").Content}, &mcp.CreateMessageWithToolsResult{},
		&mcp.ClientCapabilities{}, &mcp.ServerCapabilities{}, &mcp.InitializeParams{}, &mcp.InitializeResult{}, &mcp.DiscoverResult{},
		&mcp.ElicitParams{}, &mcp.ElicitResult{}, &mcp.ElicitResult{Action: "accept", Content: map[string]any{}},
		&mcp.CancelledParams{}, &mcp.ProgressNotificationParams{}, &mcp.SubscriptionsListenResult{}, &mcp.ServerSessionState{},
		mcp.InputRequestMap{"a": nil}, mcp.InputRequestMap{"a": &mcp.ElicitParams{URL: "https://example.com"}},
	} {
		r.step(typeOf(v))
		r.see("Marshal", v)
	}
}

func decodeValues(r *run) {
	for _, content := range []string{
		`null`, `{}`, `{"type":"other"}`, `{"type":"text"}`, `{"type":"text","Text":"a"}`, `{"type":"image","data":"!"}`,
		`{"type":"text","text":"a","annotations":{"priority":0},"_meta":{"k":1}}`,
		`{"type":"resource"}`, `{"type":"resource_link","uri":"test:/a","size":0}`, `{"type":"tool_use"}`, `{"type":"tool_result"}`,
	} {
		decode[mcp.CallToolResult](r, `{"content":[`+content+`]}`)
		decode[mcp.PromptMessage](r, `{"content":`+content+`}`)
		decode[mcp.SamplingMessage](r, `{"content":`+content+`}`)
		decode[mcp.SamplingMessageV2](r, `{"content":`+content+`}`)
		decode[mcp.CreateMessageResult](r, `{"content":`+content+`}`)
	}
	for _, data := range []string{
		`{}`, `{"content":null}`, `{"content":{"type":"text"}}`, `{"structuredContent":null}`,
		`{"structuredContent":{"small":1,"large":9007199254740993}}`, `{"resultType":"other"}`, `{"requestState":"s"}`,
		`{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`, `{"inputRequests":{"a":{"method":"other"}}}`,
	} {
		result := decode[mcp.CallToolResult](r, data)
		r.see("fields", fields{"structured": fmt.Sprintf("%#v", result.StructuredContent), "NeedsInput": result.NeedsInput()})
	}
	for _, response := range []string{`{"action":"accept"}`, `{"roots":[]}`, `{"role":"user","content":{"type":"text"}}`, `{}`} {
		r.see("type", typeOf((*decode[mcp.InputResponseMap](r, `{"a":`+response+`}`))["a"]))
	}
	decode[mcp.CompleteReference](r, `{"type":"ref/resource","name":"a"}`)
}

func decode[T any](r *run, data string) *T {
	v := new(T)
	r.step(typeOf(v) + " " + data)
	r.see("Unmarshal", outcome(v, json.Unmarshal([]byte(data), v)))
	return v
}

func decodeMessages(r *run) {
	inputs := []string{`[]`, `{}`, `{"jsonrpc":"1.0","method":"a"}`}
	for _, members := range []string{
		`"method":"a"`, `"id":null,"method":"a"`, `"id":"","method":"a","params":null`, `"id":true,"method":"a"`,
		`"id":1.0,"method":"a"`, `"id":1e2,"method":"a"`, `"id":1.5,"method":"a"`, `"id":9007199254740993,"method":"a"`,
		`"id":1`, `"id":1,"Method":"a"`, `"id":1,"result":null`, `"result":1`,
		`"id":null,"error":{"code":1,"message":"boom"}`, `"id":1,"error":{"code":1,"message":"boom","data":2}`,
	} {
		inputs = append(inputs, `{"jsonrpc":"2.0",`+members+`}`)
	}
	for _, input := range inputs {
		r.step(input)
		message, err := jsonrpc.DecodeMessage([]byte(input))
		if err != nil {
			r.see("DecodeMessage", err)
			continue
		}
		_, isRequest := message.(*jsonrpc.Request)
		r.see("DecodeMessage", fields{"request": isRequest, "value": json.RawMessage(must(jsonrpc.EncodeMessage(message)))})
	}
	for _, v := range []any{nil, "a", 1.0, 1.5, 1, int64(1), true, json.Number("9007199254740993")} {
		r.step(fmt.Sprintf("id %T %v", v, v))
		id, err := jsonrpc.MakeID(v)
		r.see("MakeID", outcome(fmt.Sprintf("%T %[1]v", id.Raw()), err))
	}
	r.step("plain error")
	response := &jsonrpc.Response{ID: must(jsonrpc.MakeID("a")), Error: errPlain}
	r.see("EncodeMessage", json.RawMessage(must(jsonrpc.EncodeMessage(response))))
}
