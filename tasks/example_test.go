package tasks_test

import (
	"context"
	"fmt"
	"log"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/tasks"
)

func Example() {
	type scene struct {
		Frames int `json:"frames"`
	}
	render := func(ctx context.Context, _ *mcp.CallToolRequest, in scene) (*mcp.CallToolResult, scene, error) {
		tasks.SetMessage(ctx, "rendering")
		return nil, in, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "studio", Version: "1.0.0"}, nil)
	runner := tasks.NewServer(server, nil)
	defer runner.Close()
	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "render"}, nil), render)

	ctx := context.Background()
	connect := func() *mcp.ClientSession {
		near, far := mcp.NewInMemoryTransports()
		if _, err := server.Connect(ctx, far, nil); err != nil {
			log.Panic(err)
		}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "director", Version: "1.0.0"}, nil).Connect(ctx, near, nil)
		if err != nil {
			log.Panic(err)
		}
		return session
	}

	today := connect()
	task, err := tasks.Start(ctx, today, &mcp.CallToolParams{Name: "render", Arguments: scene{Frames: 24}})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(task.Status, today.Close())

	tomorrow := connect()
	defer tomorrow.Close()
	result, err := tasks.Wait(ctx, tomorrow, task.ID, nil)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	// Output:
	// working <nil>
	// {"frames":24}
}
