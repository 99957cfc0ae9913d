package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// Every error of the program's own says "boom", by which the comparison tells
// it from the SDKs' wording.
var (
	errPlain = errors.New("boom")
	errCoded = &jsonrpc.Error{Code: 7, Message: "boom", Data: json.RawMessage(`{"detail":1}`)}
)

var anyObject = json.RawMessage(`{"type":"object"}`)

type number struct {
	N int `json:"n"`
}

func newServer(opts *mcp.ServerOptions) *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "server", Version: "1"}, opts)
}

func newClient(opts *mcp.ClientOptions) *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1"}, opts)
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func addTool(s *mcp.Server, name string, h mcp.ToolHandler) {
	s.AddTool(&mcp.Tool{Name: name, InputSchema: anyObject}, h)
}

func addFixedTool(s *mcp.Server, name string, result *mcp.CallToolResult, err error) {
	addTool(s, name, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return result, err })
}

func returning[Out any](result *mcp.CallToolResult, out Out, err error) mcp.ToolHandlerFor[any, Out] {
	return func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, Out, error) {
		return result, out, err
	}
}

func echo[T any](_ context.Context, _ *mcp.CallToolRequest, in T) (*mcp.CallToolResult, T, error) {
	return nil, in, nil
}

// addSlowTool adds a tool that takes d, unless its context ends first.
func addSlowTool(r *run, s *mcp.Server, name string, d time.Duration) {
	addTool(s, name, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
		r.see("handler", fields{"context": ctx.Err()})
		return text("finished"), nil
	})
}

func callTool(r *run, cs *mcp.ClientSession, name string, arguments any) {
	r.returned(cs.CallTool(r.within(time.Minute), &mcp.CallToolParams{Name: name, Arguments: arguments}))
}

func promptHandler(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	switch topic := req.Params.Arguments["topic"]; topic {
	case "nil":
		return nil, nil
	case "empty":
		return &mcp.GetPromptResult{}, nil
	case "fail":
		return nil, errPlain
	default:
		return &mcp.GetPromptResult{
			Description: "about " + topic,
			Messages:    []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: topic}}},
		}, nil
	}
}

func resourceHandler(name string) mcp.ResourceHandler {
	return func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		switch req.Params.URI {
		case "test:/nil":
			return nil, nil
		case "test:/unset":
			return &mcp.ReadResourceResult{}, nil
		case "test:/empty":
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{}}, nil
		case "test:/fail":
			return nil, errPlain
		case "test:/missing":
			return nil, mcp.ResourceNotFoundError(req.Params.URI)
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{
			{Text: name}, {URI: "test:/other", MIMEType: "image/png", Blob: []byte{1}},
		}}, nil
	}
}

// fullServer has one of each feature.
func fullServer(r *run) *mcp.Server {
	s := newServer(&mcp.ServerOptions{
		Instructions: "Use the tools.",
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			switch req.Params.Argument.Value {
			case "nil":
				return nil, nil
			case "":
				return &mcp.CompleteResult{}, nil
			}
			r.see("handler", req.Params)
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{"go"}, Total: 2, HasMore: true}}, nil
		},
		SubscribeHandler: func(_ context.Context, req *mcp.SubscribeRequest) error {
			r.see("subscribe handler", req.Params.URI)
			if req.Params.URI == "test:/fail" {
				return errPlain
			}
			return nil
		},
		UnsubscribeHandler: func(_ context.Context, req *mcp.UnsubscribeRequest) error {
			r.see("unsubscribe handler", req.Params.URI)
			return nil
		},
	})
	mcp.AddTool(s, &mcp.Tool{Name: "echo"}, echo[number])
	s.AddPrompt(&mcp.Prompt{Name: "explain", Arguments: []*mcp.PromptArgument{{Name: "topic", Required: true}}}, promptHandler)
	s.AddResource(&mcp.Resource{Name: "fixed", URI: "test:/fixed", MIMEType: "text/plain"}, resourceHandler("fixed"))
	s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "z", URITemplate: "test:/{z}", MIMEType: "text/z"}, resourceHandler("z"))
	s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "a", URITemplate: "test:/{a}", MIMEType: "text/a"}, resourceHandler("a"))
	return s
}

// fullClient answers each request that a server can make.
func fullClient(r *run) *mcp.Client {
	c := newClient(&mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, req *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			r.see("sampling handler", req.Params)
			return &mcp.CreateMessageResult{Role: "assistant", Model: "model", Content: &mcp.TextContent{Text: "hello"}}, nil
		},
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			r.see("elicitation handler", req.Params)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
		},
		ToolListChangedHandler: notice[*mcp.ToolListChangedParams](r, "tools changed"),
	})
	c.AddRoots(&mcp.Root{URI: "file:///b", Name: "b"}, &mcp.Root{URI: "file:///a"})
	return c
}

// notice returns a client's handler that writes a notification down.
func notice[P mcp.Params](r *run, observer string) func(context.Context, *mcp.ClientRequest[P]) {
	return func(_ context.Context, req *mcp.ClientRequest[P]) { r.see(observer, req.Params) }
}

func form(property string) *mcp.ElicitParams {
	return &mcp.ElicitParams{
		Message:         "Fill this in.",
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"a":` + property + `}}`),
	}
}

func question() *mcp.CreateMessageParams {
	return &mcp.CreateMessageParams{
		MaxTokens: 10,
		Messages:  []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "hi"}}},
	}
}
