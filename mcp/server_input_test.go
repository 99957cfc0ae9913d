package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// interviewServer returns a server whose tool interview asks n questions.
func interviewServer(n int) *mcp.Server {
	s := mcp.NewServer(testImpl, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "interview"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, []string, error) {
		var answers []string
		for i := range n {
			answer, err := mcp.Ask(req, fmt.Sprint("q", i), nameForm)
			if err != nil {
				return nil, nil, fmt.Errorf("asking: %w", err)
			}
			answers = append(answers, fmt.Sprint(answer.Action, " ", answer.Content["name"]))
		}
		return nil, answers, nil
	})
	return s
}

// userAnswering gives the answers in turn.
func userAnswering(answers ...*mcp.ElicitResult) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		if len(answers) == 0 {
			return nil, errors.New("asked too often")
		}
		answer := answers[0]
		answers = answers[1:]
		return answer, nil
	}}
}

func acceptWithName(name any) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name}}
}

func TestAskWorksInBothEras(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		cs := l.connect(t, interviewServer(3), userAnswering(acceptWithName("Ada"), &mcp.ElicitResult{Action: "decline"}, acceptWithName("Bo")))
		wantEqual(t, textOf(callTool(t, cs, "interview", "{}")), `["accept Ada","decline <nil>","accept Bo"]`)
	})
	runInBubble(t, "legacy JSON responses", func(t *testing.T) {
		cs := link{version: revisionJune, http: &mcp.StreamableHTTPOptions{JSONResponse: true}}.connect(t, interviewServer(1), userAnswering(acceptWithName("Ada")))
		wantEqual(t, textOf(callTool(t, cs, "interview", "{}")), `["accept Ada"]`)
	})
}

func TestAskChecksAnswers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		opts := userAnswering()
		opts.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
		cs := modernPipe.connect(t, interviewServer(1), opts)
		wantEqual(t, callTool(t, cs, "interview", "{}").NeedsInput(), true)
		for _, answer := range []*mcp.ElicitResult{acceptWithName(5), {Action: "accept"}, {Action: "whatever", Content: map[string]any{"name": 5}}} {
			res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "interview", InputResponses: mcp.InputResponseMap{"q0": answer}})
			if err == nil && !res.IsError {
				t.Errorf("the answer %v reached the tool: %s", answer, textOf(res))
			}
		}
	})
}

func TestEndlessQuestionsAreGivenUp(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		cs := l.connect(t, interviewServer(1000), &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return acceptWithName("Ada"), nil
		}})
		wantFailure(t, tryTool(t.Context(), cs, "interview"), "exceeded maximum retries")
	})
}

func TestCapabilityError(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		var missing journal[string]
		note := func(err error) {
			if lack, ok := errors.AsType[*mcp.CapabilityError](err); ok && lack.Required != nil {
				missing.add(lack.Capability)
			}
		}
		s := echoServer(nil)
		addTextTool(s, "needy", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			_, err := req.Session.ListRoots(ctx, nil)
			note(err)
			_, err = req.Session.CreateMessage(ctx, nil)
			note(err)
			_, err = mcp.Ask(req, "q", nameForm)
			note(err)
			return "", err
		})
		err := tryTool(t.Context(), l.connect(t, s, &mcp.ClientOptions{Capabilities: new(mcp.ClientCapabilities)}), "needy")
		wantFailure(t, err, "elicitation")
		if l.version != revisionModern {
			wantEqual(t, missing.all(), []string{"roots", "sampling", "elicitation"})
			return
		}
		wantEqual(t, missing.all(), []string{"elicitation"})
		wantCode(t, err, mcp.CodeMissingRequiredClientCapabilities)
		wire, _ := errors.AsType[*jsonrpc.Error](err)
		wantJSON(t, wire.Data, `{"requiredCapabilities":{"elicitation":{"form":{}}}}`)
	})
}

func TestToolsAreNotOfferedToAModelThatTakesNone(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s, log := echoServer(nil), new(transcript)
		s.AddTool(&mcp.Tool{Name: "agent", InputSchema: objectSchema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"a": allInputRequests(revisionLegacy)["agent"]}}, nil
		})
		c := mcp.NewClient(testImpl, &mcp.ClientOptions{CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Content: fullText}, nil
		}})
		cs := connect(t, c, &mcp.LoggingTransport{Transport: l.transport(t, s), Writer: log}, l.version)
		wantFailure(t, tryTool(t.Context(), cs, "agent"), "does not support sampling with tools")
		wantEqual(t, strings.Contains(log.String(), "toolChoice"), false)
	})
}
