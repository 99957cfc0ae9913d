package interop

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay-mcp/belay/compare/internal/node"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/tasks"
)

func TestTypeScriptClientRunsTasks(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "belay", Version: "1.0.0"}, nil)
	runner := tasks.NewServer(server, &tasks.ServerOptions{Owner: func(mcp.Request) string { return "the only user" }})
	defer runner.Close()

	type greeting struct {
		Hello string `json:"hello"`
	}
	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "meet"}, &tasks.ToolOptions{Required: true}),
		func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, greeting, error) {
			answer, err := mcp.Ask(req, "name", &mcp.ElicitParams{Message: "Who are you?", RequestedSchema: map[string]any{
				"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}},
			}})
			if err != nil {
				return nil, greeting{}, err
			}
			name, _ := answer.Content["name"].(string)
			return nil, greeting{name}, nil
		})
	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "fail"}, nil),
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return nil, nil, errors.New("out of paper")
		})
	stopped := make(chan error, 1)
	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "hang"}, nil),
		func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			<-ctx.Done()
			stopped <- context.Cause(ctx)
			return nil, nil, ctx.Err()
		})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()

	ctx, cmd := testContext(t), node.Command(t, "testdata/tasks.js", web.URL)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	select {
	case cause := <-stopped:
		if !errors.Is(cause, tasks.ErrCancelled) {
			t.Errorf("the cancelled handler's cause is %v", cause)
		}
	case <-ctx.Done():
		t.Error("the cancelled handler was not stopped")
	}
}
