// Tasks starts a slow call, stops the server in the middle of it, and gets the result
// from a new server and a new client. The two servers share only a bbolt file.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store/boltstore"
	"github.com/belay-mcp/belay/tasks"
)

type scene struct {
	Frames int `json:"frames" jsonschema:"how many frames to render"`
}

type film struct {
	Rendered int `json:"rendered"`
}

// render is an ordinary typed tool.
func render(ctx context.Context, _ *mcp.CallToolRequest, in scene) (*mcp.CallToolResult, film, error) {
	for frame := range in.Frames {
		tasks.SetMessage(ctx, fmt.Sprintf("frame %d of %d", frame+1, in.Frames))
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return nil, film{}, ctx.Err()
		}
	}
	return nil, film{Rendered: in.Frames}, nil
}

// withStudio runs a server on the file at path, for as long as use has a session with it.
func withStudio(ctx context.Context, path string, use func(*mcp.ClientSession) error) (err error) {
	db, err := boltstore.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	server := mcp.NewServer(&mcp.Implementation{Name: "studio", Version: "1.0.0"}, nil)
	// The short lease has the next server look for work sooner than it usually would.
	runner := tasks.NewServer(server, &tasks.ServerOptions{Store: db, Lease: 2 * time.Second})
	defer runner.Close()
	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "render"}, &tasks.ToolOptions{Repeatable: true}), render)

	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	defer web.Close()

	client := mcp.NewClient(&mcp.Implementation{Name: "director", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	if err != nil {
		return err
	}
	return errors.Join(use(session), session.Close())
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "belay-tasks")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tasks.db")

	var task *tasks.Task
	if err := withStudio(ctx, path, func(session *mcp.ClientSession) (err error) {
		task, err = tasks.Start(ctx, session, &mcp.CallToolParams{Name: "render", Arguments: scene{Frames: 3}})
		return err
	}); err != nil {
		return err
	}
	fmt.Fprintln(out, "the first server stopped with task", task.ID, "still", task.Status)

	return withStudio(ctx, path, func(session *mcp.ClientSession) error {
		result, err := tasks.Wait(ctx, session, task.ID, func(t *tasks.Task) { fmt.Fprintln(out, " ", t.Status, t.Message) })
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "the second server returned", result.Content[0].(*mcp.TextContent).Text)
		return nil
	})
}
