package mcp_test

import (
	"context"
	"errors"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestPromptNeedsItsRequiredArguments(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s := echoServer(nil)
		s.AddPrompt(&mcp.Prompt{Name: "greet", Arguments: []*mcp.PromptArgument{{Name: "tone"}, {Name: "who", Required: true}}},
			func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				if req.Params.Arguments["who"] == "" {
					return nil, errors.New("nobody to greet")
				}
				return nil, nil
			})
		cs := l.connect(t, s, nil)
		get := func(arguments map[string]string) (*mcp.GetPromptResult, error) {
			return cs.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet", Arguments: arguments})
		}
		_, err := get(map[string]string{"tone": "warm"})
		wantCode(t, err, jsonrpc.CodeInvalidParams)
		wantFailure(t, err, `"who"`)
		wantFailure(t, errorOf(get(map[string]string{"who": ""})), "nobody to greet")
		res, err := get(map[string]string{"who": "Ada"})
		must(t, err)
		wantJSON(t, res.Messages, `[]`)
	})
}

func TestCompletion(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		complete := func(cs *mcp.ClientSession, name, value string) (*mcp.CompleteResult, error) {
			return cs.Complete(t.Context(), &mcp.CompleteParams{
				Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "greet"}, Argument: mcp.CompleteParamsArgument{Name: name, Value: value},
			})
		}
		wantCode(t, errorOf(complete(l.connect(t, echoServer(nil), nil), "who", "A")), jsonrpc.CodeMethodNotFound)

		cs := l.connect(t, echoServer(&mcp.ServerOptions{CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			if req.Params.Argument.Value == "" {
				return nil, errors.New("too many")
			}
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{req.Params.Argument.Value + "da"}, HasMore: true, Total: 2}}, nil
		}}), nil)
		res, err := complete(cs, "who", "A")
		must(t, err)
		wantJSON(t, res.Completion, `{"values":["Ada"],"hasMore":true,"total":2}`)
		wantCode(t, errorOf(complete(cs, "", "A")), jsonrpc.CodeInvalidParams)
		wantFailure(t, errorOf(complete(cs, "who", "")), "too many")
	})
}
