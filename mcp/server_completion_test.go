package mcp_test

import (
	"context"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestCompletionIsCutToAHundredValues(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s := echoServer(&mcp.ServerOptions{CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: make([]string, 101)}}, nil
		}})
		res, err := l.connect(t, s, nil).Complete(t.Context(), &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "any"}, Argument: mcp.CompleteParamsArgument{Name: "any"},
		})
		must(t, err)
		wantEqual(t, res.Completion, mcp.CompletionResultDetails{Values: make([]string, 100), Total: 101, HasMore: true})
	})
}
