package mcp_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestStateSealer(t *testing.T) {
	oldKey, newKey := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	inBubble(t, func(t *testing.T) {
		_, err := mcp.NewStateSealer(time.Minute, oldKey[:31])
		wantFailure(t, err, "32")
		connectWith := func(user string, keys ...[]byte) *mcp.ClientSession {
			sealer, err := mcp.NewStateSealer(time.Minute, keys...)
			must(t, err)
			s := mcp.NewServer(testImpl, nil)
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
			web := serveHTTP(t, authenticated(newHandler(t, s, modernHTTP.http)))
			return connectAs(t, user, *transportTo(web), &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
		}
		ada := connectWith("ada", oldKey)
		state := callTool(t, ada, "pay", `{"b":2, "a":9007199254740993}`).RequestState
		wantEqual(t, strings.Contains(state, "secret"), false)
		resume := func(cs *mcp.ClientSession, tool string, a int64, state string) error {
			res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]int64{"a": a, "b": 2}, RequestState: state})
			if err == nil {
				wantEqual(t, res.StructuredContent, any("secret"))
			}
			return err
		}
		const a = 9007199254740993
		must(t, resume(ada, "pay", a, state))
		must(t, resume(connectWith("ada", newKey, oldKey), "pay", a, state))
		wantCode(t, resume(connectWith("ada", newKey), "pay", a, state), jsonrpc.CodeInvalidParams)
		wantCode(t, resume(connectWith("bo", oldKey), "pay", a, state), jsonrpc.CodeInvalidParams)
		wantCode(t, resume(ada, "refund", a, state), jsonrpc.CodeInvalidParams)
		wantCode(t, resume(ada, "pay", a-1, state), jsonrpc.CodeInvalidParams)
		wantCode(t, resume(ada, "pay", a, state[:len(state)-2]), jsonrpc.CodeInvalidParams)
		time.Sleep(time.Minute + time.Second)
		wantCode(t, resume(ada, "pay", a, state), jsonrpc.CodeInvalidParams)
	})
}
