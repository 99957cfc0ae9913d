package scenario

import (
	"context"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

var importPath = regexp.MustCompile(`github\.com/[\w/-]+/mcp\.`)

// spy writes down what middleware is given and what it gets back.
func spy(r *run, observer string) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			_, unencodable := json.Marshal(req)
			r.see(observer+" "+method, fields{
				"type": importPath.ReplaceAllString(typeOf(req), ""), "params": req.GetParams(), "HasParams": mcp.HasParams(req),
				"id": req.GetID().IsValid(), "extra": req.GetExtra() != nil, "Marshal": unencodable,
			})
			result, err := next(ctx, method, req)
			if err != nil {
				r.see(observer+" "+method+" result", err)
			} else {
				r.see(observer+" "+method+" result", fields{"type": exportedType(result), "value": result})
			}
			return result, err
		}
	}
}

// exportedType names the type of v, if a program could.
func exportedType(v mcp.Result) string {
	if v != nil && reflect.TypeOf(v).Elem().Name()[0] >= 'a' {
		return "unexported"
	}
	return typeOf(v)
}

func middleware(r *run, version string) {
	s, c := fullServer(r), fullClient(r)
	addSlowTool(r, s, "slow", 10*time.Minute)
	addTool(s, "ask", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if req.Params.InputResponses != nil {
			return text("answered"), nil
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{
			"form": form(`{"type":"string"}`), "roots": &mcp.ListRootsParams{}, "sampling": question(),
		}}, nil
	})
	settle()
	s.AddReceivingMiddleware(spy(r, "server receives"))
	s.AddSendingMiddleware(spy(r, "server sends"))
	c.AddReceivingMiddleware(spy(r, "client receives"))
	c.AddSendingMiddleware(spy(r, "client sends"))
	cs, _ := connectInMemory(r, s, c, version)

	r.step("lists")
	r.returned(cs.ListPrompts(r.ctx, nil))
	r.returned(cs.ListTools(r.ctx, &mcp.ListToolsParams{}))
	r.step("prompt")
	r.returned(cs.GetPrompt(r.ctx, &mcp.GetPromptParams{Name: "explain", Arguments: map[string]string{"topic": "empty"}}))
	r.step("resource")
	r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: "test:/fixed"}))
	for _, tool := range []string{"echo", "unknown", "ask", "slow"} {
		r.step("tool " + tool)
		callTool(r, cs, tool, number{1})
	}
	r.step("subscribe")
	r.done(cs.Subscribe(r.ctx, &mcp.SubscribeParams{URI: "test:/fixed"}))
	r.done(s.ResourceUpdated(r.ctx, &mcp.ResourceUpdatedNotificationParams{URI: "test:/fixed"}))
	r.step("unsubscribe")
	r.done(cs.Unsubscribe(r.ctx, &mcp.UnsubscribeParams{URI: "test:/fixed"}))
	r.step("change")
	s.RemoveTools("slow")
	settle()
	r.step("add root")
	c.AddRoots(&mcp.Root{URI: "file:///c"})
	settle()
	r.step("ping")
	r.done(cs.Ping(r.ctx, nil))
	rewritingMiddleware(r, version)
}

func rewritingMiddleware(r *run, version string) {
	named := func(name string) mcp.Middleware {
		return func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				r.see("order", name)
				return next(ctx, method, req)
			}
		}
	}
	s := fullServer(r)
	addFixedTool(s, "hidden", nil, nil)
	s.AddReceivingMiddleware(named("first"), named("second"))
	s.AddReceivingMiddleware(named("added later"), rewrite)
	r.step("rewriting")
	p, _ := dial(r, s, version)
	p.call("tools/list", `tools/call {"name":"alias"}`, `tools/call {"name":"decoded"}`, `tools/call {"name":"refused"}`,
		`tools/call {"name":"bare"}`)
}

func rewrite(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if call, ok := req.(*mcp.CallToolRequest); ok {
			switch call.Params.Name {
			case "alias":
				call.Params.Name, call.Params.Arguments = "echo", json.RawMessage(`{"n":2}`)
			case "decoded":
				result := new(mcp.CallToolResult)
				return result, json.Unmarshal([]byte(`{"content":[{"type":"text","text":"cached"}]}`), result)
			case "bare":
				return text("mine"), nil
			case "refused":
				return nil, errCoded
			}
		}
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			list.Tools = slices.DeleteFunc(slices.Clone(list.Tools), func(t *mcp.Tool) bool { return t.Name == "hidden" })
			list.Tools[0].Description = "edited"
		}
		return result, err
	}
}
