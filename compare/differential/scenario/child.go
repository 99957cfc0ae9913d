package scenario

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

const childVariable = "DIFFERENTIAL_CHILD"

// ServeIfChild turns the process into a stdio server, and never returns, if a
// scenario started it as one. TestMain must call it.
func ServeIfChild() {
	mode := os.Getenv(childVariable)
	if mode == "" {
		return
	}
	if mode == "stubborn" {
		signal.Ignore(syscall.SIGTERM)
	}
	s := newServer(nil)
	addFixedTool(s, "hello", text("hello"), nil)
	addTool(s, "panic", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { panic("tool panicked") })
	addTool(s, "exit", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		os.Exit(3)
		return nil, nil
	})
	check(s.Run(context.Background(), &mcp.StdioTransport{}))
	if mode == "stubborn" {
		time.Sleep(time.Minute)
	}
	os.Exit(0)
}

func childProcess(r *run) {
	play := func(mode, tool string, patience time.Duration) {
		r.step(mode + " " + tool)
		cmd := exec.CommandContext(r.ctx, must(os.Executable()))
		cmd.Env = append(os.Environ(), childVariable+"="+mode)
		cs := must(newClient(nil).Connect(r.ctx, &mcp.CommandTransport{Command: cmd, TerminateDuration: patience}, nil))
		r.see("caller", outcome(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: tool})))
		r.see("Close", cs.Close())
	}
	for _, tool := range []string{"hello", "panic", "exit"} {
		play("obedient", tool, time.Minute)
	}
	play("stubborn", "hello", 500*time.Millisecond)
}
