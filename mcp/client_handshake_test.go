package mcp_test

import (
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestOldServerGetsInitialize(t *testing.T) {
	for _, test := range []struct {
		name, discover string
		after          time.Duration
	}{
		{"method not found", `"error":{"code":-32601,"message":"no"}`, 0},
		{"not initialized", `"error":{"code":-32002,"message":"no"}`, 0},
		{"error without a code", `"error":{"message":"no"}`, 0},
		{"empty result", `"result":{}`, 0},
		{"silence", "", 2 * time.Second},
	} {
		runInBubble(t, test.name, func(t *testing.T) {
			start := time.Now()
			cs := connect(t, mcp.NewClient(testImpl, &mcp.ClientOptions{DiscoverTimeout: 2 * time.Second}), scriptedServer(func(req *jsonrpc.Request) string {
				if req.Method == "initialize" {
					return resultLine(req.ID, legacyWelcome)
				} else if test.discover == "" {
					return ""
				}
				return `{"jsonrpc":"2.0","id":` + req.ID.String() + "," + test.discover + "}"
			}), "")
			wantEqual(t, cs.InitializeResult().ProtocolVersion, revisionLegacy)
			wantEqual(t, time.Since(start), test.after)
		})
	}
	t.Run("exit", func(t *testing.T) {
		cmd := childCommand(t, "dies-of-discover")
		cmd.Env = append(cmd.Env, "KEPT=yes")
		cs := connect(t, mcp.NewClient(testImpl, nil), &mcp.CommandTransport{Command: cmd}, "")
		wantEqual(t, cs.InitializeResult().ProtocolVersion, revisionLegacy)
	})
}

func TestModernErrorIsNoReasonToFallBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var methods journal[string]
		_, err := mcp.NewClient(testImpl, nil).Connect(t.Context(), scriptedServer(func(req *jsonrpc.Request) string {
			methods.add(req.Method)
			return `{"jsonrpc":"2.0","id":` + req.ID.String() + `,"error":{"code":-32022,"message":"no","data":{"supported":["2030-01-01"],"requested":"2026-07-28"}}}`
		}), nil)
		wantCode(t, err, mcp.CodeUnsupportedProtocolVersion)
		wantEqual(t, methods.all(), []string{"server/discover"})
	})
}
