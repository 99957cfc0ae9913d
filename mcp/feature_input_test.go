package mcp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// ftInterviewer returns a server whose tool interview asks n questions.
func ftInterviewer(n int) *mcp.Server {
	s := mcp.NewServer(ftImpl, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "interview"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, []string, error) {
		var answers []string
		for i := range n {
			answer, err := mcp.Ask(req, fmt.Sprint("q", i), ftForm)
			if err != nil {
				return nil, nil, fmt.Errorf("asking: %w", err)
			}
			answers = append(answers, fmt.Sprint(answer.Action, " ", answer.Content["name"]))
		}
		return nil, answers, nil
	})
	return s
}

// ftUser gives the answers in turn.
func ftUser(answers ...*mcp.ElicitResult) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		if len(answers) == 0 {
			return nil, errors.New("asked too often")
		}
		answer := answers[0]
		answers = answers[1:]
		return answer, nil
	}}
}

func ftNamed(name any) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name}}
}

func TestFeatureAskWorksInBothEras(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		cs := l.connect(t, ftInterviewer(3), ftUser(ftNamed("Ada"), &mcp.ElicitResult{Action: "decline"}, ftNamed("Bo")))
		ftEqual(t, ftText(ftCall(t, cs, "interview", "{}")), `["accept Ada","decline <nil>","accept Bo"]`)
	})
	ftRun(t, "legacy JSON responses", func(t *testing.T) {
		cs := ftLink{version: "2025-06-18", http: &mcp.StreamableHTTPOptions{JSONResponse: true}}.connect(t, ftInterviewer(1), ftUser(ftNamed("Ada")))
		ftEqual(t, ftText(ftCall(t, cs, "interview", "{}")), `["accept Ada"]`)
	})
}

func TestFeatureAskChecksAnswers(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		opts := ftUser()
		opts.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
		cs := ftModernPipe.connect(t, ftInterviewer(1), opts)
		ftEqual(t, ftCall(t, cs, "interview", "{}").NeedsInput(), true)
		for _, answer := range []*mcp.ElicitResult{ftNamed(5), {Action: "accept"}, {Action: "whatever", Content: map[string]any{"name": 5}}} {
			res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "interview", InputResponses: mcp.InputResponseMap{"q0": answer}})
			if err == nil && !res.IsError {
				t.Errorf("the answer %v reached the tool: %s", answer, ftText(res))
			}
		}
	})
}

func TestFeatureEndlessQuestionsAreGivenUp(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		cs := l.connect(t, ftInterviewer(1000), &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return ftNamed("Ada"), nil
		}})
		ftFails(t, ftTry(t.Context(), cs, "interview"), "exceeded maximum retries")
	})
}

func TestFeatureCapabilityError(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var missing ftList[string]
		note := func(err error) {
			if lack, ok := errors.AsType[*mcp.CapabilityError](err); ok && lack.Required != nil {
				missing.add(lack.Capability)
			}
		}
		s := ftServer(nil)
		ftTool(s, "needy", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			_, err := req.Session.ListRoots(ctx, nil)
			note(err)
			_, err = req.Session.CreateMessage(ctx, nil)
			note(err)
			_, err = mcp.Ask(req, "q", ftForm)
			note(err)
			return "", err
		})
		err := ftTry(t.Context(), l.connect(t, s, &mcp.ClientOptions{Capabilities: new(mcp.ClientCapabilities)}), "needy")
		ftFails(t, err, "elicitation")
		if l.version != ftModern {
			ftEqual(t, missing.all(), []string{"roots", "sampling", "elicitation"})
			return
		}
		ftEqual(t, missing.all(), []string{"elicitation"})
		ftCode(t, err, mcp.CodeMissingRequiredClientCapabilities)
		wire, _ := errors.AsType[*jsonrpc.Error](err)
		ftSameJSON(t, wire.Data, `{"requiredCapabilities":{"elicitation":{"form":{}}}}`)
	})
}

// ftAuthenticated takes a bearer token for the name of its user.
func ftAuthenticated(h http.Handler) http.Handler {
	return auth.RequireBearerToken(func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: token, Expiration: time.Now().Add(time.Hour)}, nil
	}, nil)(h)
}

func ftConnectAs(t *testing.T, user string, transport mcp.StreamableClientTransport, opts *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	transport.SetHeader("Authorization", "Bearer "+user)
	return ftConnect(t, mcp.NewClient(ftImpl, opts), &transport, "")
}

func TestFeatureStateSealer(t *testing.T) {
	oldKey, newKey := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	ftBubble(t, func(t *testing.T) {
		_, err := mcp.NewStateSealer(time.Minute, oldKey[:31])
		ftFails(t, err, "32")
		connect := func(user string, keys ...[]byte) *mcp.ClientSession {
			sealer, err := mcp.NewStateSealer(time.Minute, keys...)
			ftOK(t, err)
			s := mcp.NewServer(ftImpl, nil)
			for _, name := range []string{"pay", "refund"} {
				mcp.AddTool(s, &mcp.Tool{Name: name}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
					var state string
					if ok, err := sealer.Open(req, &state); ok || err != nil {
						return nil, state, err
					}
					sealed, err := sealer.Seal(req, "secret")
					return &mcp.CallToolResult{RequestState: sealed}, nil, err
				})
			}
			web := ftServe(t, ftAuthenticated(ftHandler(t, s, ftModernHTTP.http)))
			return ftConnectAs(t, user, *ftTransport(web), &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
		}
		ada := connect("ada", oldKey)
		state := ftCall(t, ada, "pay", `{"b":2, "a":9007199254740993}`).RequestState
		ftEqual(t, strings.Contains(state, "secret"), false)
		resume := func(cs *mcp.ClientSession, tool string, a int64, state string) error {
			res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]int64{"a": a, "b": 2}, RequestState: state})
			if err == nil {
				ftEqual(t, res.StructuredContent, any("secret"))
			}
			return err
		}
		const a = 9007199254740993
		ftOK(t, resume(ada, "pay", a, state))
		ftOK(t, resume(connect("ada", newKey, oldKey), "pay", a, state))
		ftCode(t, resume(connect("ada", newKey), "pay", a, state), jsonrpc.CodeInvalidParams)
		ftCode(t, resume(connect("bo", oldKey), "pay", a, state), jsonrpc.CodeInvalidParams)
		ftCode(t, resume(ada, "refund", a, state), jsonrpc.CodeInvalidParams)
		ftCode(t, resume(ada, "pay", a-1, state), jsonrpc.CodeInvalidParams)
		ftCode(t, resume(ada, "pay", a, state[:len(state)-2]), jsonrpc.CodeInvalidParams)
		time.Sleep(time.Minute + time.Second)
		ftCode(t, resume(ada, "pay", a, state), jsonrpc.CodeInvalidParams)
	})
}
