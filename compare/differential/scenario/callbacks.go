package scenario

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/belay-mcp/belay/mcp"
)

// callbacks has a tool make each request that a server can send.
func callbacks(r *run, l link) {
	asks := []struct {
		name string
		ask  func(context.Context, *mcp.ServerSession) (any, error)
	}{
		{"roots", func(ctx context.Context, ss *mcp.ServerSession) (any, error) { return ss.ListRoots(ctx, nil) }},
		{"sampling", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return ss.CreateMessage(ctx, question())
		}},
		{"sampling with tools", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return ss.CreateMessageWithTools(ctx, &mcp.CreateMessageWithToolsParams{
				MaxTokens:  10,
				Messages:   []*mcp.SamplingMessageV2{{Role: "user", Content: []mcp.Content{&mcp.TextContent{Text: "hi"}}}},
				Tools:      []*mcp.Tool{{Name: "t", InputSchema: anyObject}},
				ToolChoice: &mcp.ToolChoice{Mode: "auto"},
			})
		}},
		{"form", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return ss.Elicit(ctx, form(`{"type":"string","default":"d"}`))
		}},
		{"bare form", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return ss.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?"})
		}},
		{"url", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return ss.Elicit(ctx, &mcp.ElicitParams{Message: "Go here.", URL: "https://example.com", ElicitationID: "e"})
		}},
		{"url complete", func(ctx context.Context, ss *mcp.ServerSession) (any, error) {
			return nil, ss.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: "e"})
		}},
		{"ping", func(ctx context.Context, ss *mcp.ServerSession) (any, error) { return nil, ss.Ping(ctx, nil) }},
	}
	s := newServer(nil)
	for _, a := range asks {
		addTool(s, a.name, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			r.see("tool", outcome(a.ask(ctx, req.Session)))
			return text("asked"), nil
		})
	}
	play := func(kind string, c *mcp.Client) {
		r.step(kind)
		cs := l.connect(r, s, c)
		for _, a := range asks {
			r.step(kind + " " + a.name)
			callTool(r, cs, a.name, nil)
		}
	}
	play("unable", newClient(&mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}))
	play("basic", fullClient(r))
	play("advanced", advancedClient(r))
}

// advancedClient samples with tools and opens URLs.
func advancedClient(r *run) *mcp.Client {
	return newClient(&mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		CreateMessageWithToolsHandler: func(_ context.Context, req *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
			r.see("sampling handler", req.Params)
			return &mcp.CreateMessageWithToolsResult{Role: "assistant", Model: "model", StopReason: "toolUse", Content: []mcp.Content{
				&mcp.TextContent{Text: "calling"}, &mcp.ToolUseContent{ID: "1", Name: "t"},
			}}, nil
		},
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			r.see("elicitation handler", req.Params)
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
		ElicitationCompleteHandler: notice[*mcp.ElicitationCompleteParams](r, "completion handler"),
	})
}

func inputRequired(r *run, l link) {
	var rounds atomic.Int32
	s := newServer(nil)
	addAsking := func(name string, first func() *mcp.CallToolResult, forever bool) {
		addTool(s, name, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if rounds.Add(1) == 1 || forever {
				return first(), nil
			}
			r.see("handler", fields{"params": req.Params, "type": typeOf(req.Params.InputResponses["a"])})
			return text("answered"), nil
		})
	}
	asking := func(request mcp.InputRequest) func() *mcp.CallToolResult {
		return func() *mcp.CallToolResult {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"a": request}, RequestState: "state"}
		}
	}
	addAsking("form", asking(form(`{"type":"string","default":"d"}`)), false)
	addAsking("sampling", asking(question()), false)
	addAsking("roots", asking(&mcp.ListRootsParams{}), false)
	addAsking("endless", asking(&mcp.ListRootsParams{}), true)
	addAsking("busy", func() *mcp.CallToolResult { return &mcp.CallToolResult{RequestState: "state"} }, false)
	addAsking("with content", func() *mcp.CallToolResult {
		result := text("both")
		result.RequestState = "state"
		return result
	}, false)
	s.AddPrompt(&mcp.Prompt{Name: "p"}, func(ctx context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		if req.Params.InputResponses == nil {
			return &mcp.GetPromptResult{InputRequests: mcp.InputRequestMap{"a": &mcp.ListRootsParams{}}}, nil
		}
		return promptHandler(ctx, req)
	})
	s.AddResource(&mcp.Resource{Name: "r", URI: "test:/r"}, func(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		if req.Params.InputResponses == nil {
			return &mcp.ReadResourceResult{InputRequests: mcp.InputRequestMap{"a": &mcp.ListRootsParams{}}}, nil
		}
		return resourceHandler("r")(ctx, req)
	})

	cs := l.connect(r, s, fullClient(r))
	call := func(step, tool string) {
		r.step(step)
		rounds.Store(0)
		callTool(r, cs, tool, nil)
		r.see("rounds", rounds.Load())
	}
	for _, tool := range []string{"form", "sampling", "roots", "endless", "busy", "with content"} {
		call(tool, tool)
	}
	r.step("prompt")
	r.returned(cs.GetPrompt(r.ctx, &mcp.GetPromptParams{Name: "p"}))
	r.step("resource")
	r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: "test:/r"}))

	r.step("second client")
	cs = l.connect(r, s, newClient(&mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}}))
	call("by hand", "roots")
	r.step("third client")
	cs = l.connect(r, s, newClient(nil))
	call("no capability", "form")
}

func elicitationChecks(r *run) {
	var answer atomic.Pointer[mcp.ElicitResult]
	answer.Store(&mcp.ElicitResult{Action: "decline"})
	_, ss := connectInMemory(r, newServer(nil), newClient(&mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{
			Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{},
		}},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return answer.Load(), nil },
	}), legacy)

	for _, params := range []*mcp.ElicitParams{
		nil, {}, {Mode: "other"}, {Mode: "url"}, {ElicitationID: "e"}, {Mode: "form", URL: "https://example.com"},
		{Mode: "url", URL: "https://example.com", RequestedSchema: anyObject},
		{RequestedSchema: map[string]any{"type": "string"}}, {RequestedSchema: map[string]any{}}, {RequestedSchema: 1},
	} {
		r.step(fmt.Sprintf("params %+v", params))
		r.returned(ss.Elicit(r.ctx, params))
	}
	for _, property := range []string{
		`{}`, `{"type":"object"}`, `{"type":["string","null"]}`,
		`{"type":"string","format":"other"}`, `{"type":"string","format":"date"}`, `{"type":"string","pattern":"a"}`,
		`{"type":"string","minLength":-1}`, `{"type":"string","minLength":2,"maxLength":1}`, `{"type":"string","default":1}`,
		`{"type":"string","enum":["a"],"enumNames":["a","b"]}`, `{"type":"string","enum":["a"],"enumNames":["A"]}`,
		`{"type":"string","oneOf":[{"const":"a"}]}`, `{"type":"string","oneOf":[{"const":"a","title":"A"}]}`,
		`{"type":"integer","enum":[1]}`, `{"type":"integer","default":"a"}`, `{"type":"number","minimum":2,"maximum":1}`,
		`{"type":"boolean","default":1}`, `{"type":"boolean","default":true}`,
		`{"type":"array"}`, `{"type":"array","items":{"type":"string"}}`, `{"type":"array","items":{"type":"integer"}}`,
		`{"type":"array","items":{"type":"string","enum":["a"]}}`, `{"type":"array","items":{"anyOf":[{"const":"a","title":"A"}]}}`,
	} {
		r.step("property " + property)
		r.returned(ss.Elicit(r.ctx, form(property)))
	}
	for name, result := range map[string]*mcp.ElicitResult{
		"nil":            nil,
		"unknown action": {Action: "other"},
		"no content":     {Action: "accept"},
		"empty content":  {Action: "accept", Content: map[string]any{}},
		"wrong content":  {Action: "accept", Content: map[string]any{"a": 1}},
		"declined":       {Action: "decline", Content: map[string]any{"a": 1}},
	} {
		r.step("answer " + name)
		answer.Store(result)
		r.returned(ss.Elicit(r.ctx, form(`{"type":"string","default":"d"}`)))
	}

	r.step("unchecked by the client")
	p, ss := dial(r, newServer(nil), legacy)
	go p.answer(`"result":{"action":"accept","content":{"a":1}}`)
	r.returned(ss.Elicit(r.ctx, form(`{"type":"string"}`)))

	r.step("URL required")
	s := newServer(nil)
	mcp.AddTool(s, &mcp.Tool{Name: "t"}, returning[any](nil, nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{
		{Mode: "url", Message: "Go here.", URL: "https://example.com", ElicitationID: "e"},
	})))
	cs, _ := connectInMemory(r, s, newClient(nil), legacy)
	_, err := cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "t"})
	elicitations, ok, parseErr := mcp.ParseURLElicitationRequiredError(err)
	r.see("caller", fields{"call": err, "elicitations": elicitations, "ok": ok, "parse": parseErr})
}
