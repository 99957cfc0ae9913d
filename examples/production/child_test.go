package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

type tally struct {
	File string `json:"file"`
}

// serveFragile has a tool that adds a byte to a file, and dies if it is the first.
func serveFragile() {
	server := mcp.NewServer(&mcp.Implementation{Name: "fragile"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "mark"}, func(_ context.Context, _ *mcp.CallToolRequest, in tally) (*mcp.CallToolResult, any, error) {
		marks, err := os.ReadFile(in.File)
		if err == nil {
			err = os.WriteFile(in.File, append(marks, 'x'), 0o600)
		}
		if err == nil && len(marks) == 0 {
			os.Exit(1)
		}
		return nil, nil, err
	})
	if err := server.Run(context.Background(), new(mcp.StdioTransport)); err != nil {
		log.Fatal(err)
	}
}

func TestCallThatKilledTheChildIsRetriedOnlyIfSafe(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	for safe, wantMarks := range map[bool]string{false: "x", true: "xx"} {
		file := filepath.Join(t.TempDir(), "marks")
		must(t, os.WriteFile(file, nil, 0o600))
		cmd := exec.Command(self)
		cmd.Env = append(os.Environ(), childEnv+"=fragile", "GORACE=atexit_sleep_ms=0")
		client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
			Reconnect: &mcp.ReconnectOptions{SafeToRetry: func(string, mcp.Params) bool { return safe }},
		})
		cs, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		must(t, err)
		t.Cleanup(func() { cs.Close() })

		if _, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "mark", Arguments: tally{file}}); (err == nil) != safe {
			t.Errorf("with SafeToRetry %t the call gave %v", safe, err)
		}
		must(t, cs.Ping(t.Context(), nil))
		if marks, err := os.ReadFile(file); err != nil || string(marks) != wantMarks {
			t.Errorf("with SafeToRetry %t the file holds %q (%v)", safe, marks, err)
		}
	}
}
