package scenario

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// habits are things that programs do without the documentation's blessing.
func habits(r *run, version string) {
	s := fullServer(r)
	addTool(s, "context", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_, deadline := ctx.Deadline()
		r.see("handler", fields{"value": ctx.Value(contextKey{}), "deadline": deadline, "meta": req.Params.Meta["mine"]})
		time.AfterFunc(time.Second, func() { r.see("context afterwards", ctx.Err()) })
		return nil, nil
	})
	shared := text("shared")
	addFixedTool(s, "shared", shared, nil)
	addTool(s, "adding", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		addFixedTool(s, "added", nil, nil)
		return nil, nil
	})
	settle()
	c := newClient(&mcp.ClientOptions{ToolListChangedHandler: func(ctx context.Context, req *mcp.ToolListChangedRequest) {
		r.see("relisted", len(must(req.Session.ListTools(ctx, nil)).Tools))
	}})
	c.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if params, ok := req.GetParams().(*mcp.CallToolParams); ok && params.Meta != nil {
				params.Meta["mine"] = "stamped"
			}
			return next(ctx, method, req)
		}
	})

	// The context of Connect ends, and the sessions go on.
	ctx := context.WithValue(r.within(time.Second), contextKey{}, "from Connect")
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	r.closeLater(must(s.Connect(ctx, serverEnd, nil)))
	cs := must(c.Connect(ctx, clientEnd, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.closeLater(cs)
	time.Sleep(2 * time.Second)

	r.step("context")
	r.returned(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "context", Meta: mcp.Meta{"mine": "given"}}))
	time.Sleep(2 * time.Second)
	r.step("list from a notification handler")
	callTool(r, cs, "adding", nil)
	r.step("result used twice")
	callTool(r, cs, "shared", nil)
	callTool(r, cs, "shared", nil)
	for name, arguments := range map[string]any{
		"raw": json.RawMessage(`{"n":1}`), "nil map": map[string]any(nil), "nil raw": json.RawMessage(nil), "unencodable": func() {},
	} {
		r.step("arguments " + name)
		callTool(r, cs, "echo", arguments)
	}
	r.try("nil CallTool", func() { r.returned(cs.CallTool(r.ctx, nil)) })
	r.try("nil GetPrompt", func() { r.returned(cs.GetPrompt(r.ctx, nil)) })
	r.try("nil ReadResource", func() { r.returned(cs.ReadResource(r.ctx, nil)) })
	r.try("nil Complete", func() { r.returned(cs.Complete(r.ctx, nil)) })
	r.step("loop left early")
	for tool, err := range cs.Tools(r.ctx, nil) {
		r.returned(tool, err)
		break
	}
	sharedSchemas(r, version)
}

// sharedSchemas builds servers with one SchemaCache, and copies a listed tool
// from one to another as a gateway does.
func sharedSchemas(r *run, version string) {
	r.step("gateway")
	opts := &mcp.ServerOptions{SchemaCache: mcp.NewSchemaCache()}
	upstream, gateway := newServer(opts), newServer(opts)
	mcp.AddTool(upstream, &mcp.Tool{Name: "upstream"}, echo[number])
	mcp.AddTool(gateway, &mcp.Tool{Name: "own"}, echo[number])
	inner, _ := connectInMemory(r, upstream, newClient(nil), version)
	gateway.AddTool(must(inner.ListTools(r.ctx, nil)).Tools[0], func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return inner.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
	})
	for _, outer := range []string{legacy, modern} {
		r.step("gateway for " + outer)
		p, _ := dial(r, gateway, outer)
		p.exchange(request(outer, "tools/call", `{"name":"upstream","arguments":{"n":1}}`))
	}
}
