package mcp_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/belay-mcp/belay/mcp"
)

// connectInProcess joins a new client to server.
func connectInProcess(ctx context.Context, server *mcp.Server, opts *mcp.ClientOptions) *mcp.ClientSession {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, serverEnd, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, opts).Connect(ctx, clientEnd, nil)
	if err != nil {
		log.Fatal(err)
	}
	return session
}

// printCall calls a tool, and prints its text or the error.
func printCall(ctx context.Context, session *mcp.ClientSession, name string, arguments map[string]any) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
}

func greet(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, string, error) {
	return nil, "hello", nil
}

func ExampleAddTool() {
	type query struct {
		City string `json:"city" jsonschema:"the city's name"`
		Days int    `json:"days" belay:"minimum=1,maximum=7,default=3"`
	}
	type forecast struct {
		Summary string `json:"summary"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "weather", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "forecast"}, func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, forecast, error) {
		return nil, forecast{fmt.Sprintf("%d days of rain in %s", q.Days, q.City)}, nil
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	printCall(ctx, session, "forecast", map[string]any{"city": "Bergen"})
	printCall(ctx, session, "forecast", map[string]any{"city": "Bergen", "days": "many"})
	// Output:
	// {"summary":"3 days of rain in Bergen"}
	// validating "arguments": days: want integer, got string "many"
}

func ExampleServer_AddResourceTemplate() {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1.0.0"}, nil)
	notes := map[string]string{"note:///shopping": "rope, chalk"}
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "note", URITemplate: "note:///{name}", MIMEType: "text/plain"},
		func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			text, ok := notes[req.Params.URI]
			if !ok {
				return nil, mcp.ResourceNotFoundError(req.Params.URI)
			}
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: text}}}, nil
		})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	result, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "note:///shopping"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Contents[0].Text)
	// Output: rope, chalk
}

func ExampleServer_AddPrompt() {
	server := mcp.NewServer(&mcp.Implementation{Name: "tutor", Version: "1.0.0"}, nil)
	server.AddPrompt(&mcp.Prompt{Name: "explain", Arguments: []*mcp.PromptArgument{{Name: "topic", Required: true}}},
		func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			text := &mcp.TextContent{Text: "Explain " + req.Params.Arguments["topic"] + " simply."}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: text}}}, nil
		})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	result, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "explain", Arguments: map[string]string{"topic": "knots"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Messages[0].Content.(*mcp.TextContent).Text)
	// Output: Explain knots simply.
}

func ExampleAsk() {
	server := mcp.NewServer(&mcp.Implementation{Name: "files", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "purge"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
		// Ask before acting: the handler runs again once the answer has come.
		answer, err := mcp.Ask(req, "confirm", &mcp.ElicitParams{Message: "Delete all drafts?"})
		if err != nil {
			return nil, "", err
		}
		if answer.Action != "accept" {
			return nil, "kept", nil
		}
		return nil, "deleted", nil
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			fmt.Println(req.Params.Message)
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
	})
	defer session.Close()
	printCall(ctx, session, "purge", nil)
	// Output:
	// Delete all drafts?
	// "kept"
}

func ExampleServer_ReplaceTools() {
	server := mcp.NewServer(&mcp.Implementation{Name: "plugins", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "old"}, greet)
	err := server.ReplaceTools(func(stage *mcp.Server) {
		mcp.AddTool(stage, &mcp.Tool{Name: "first"}, greet)
		mcp.AddTool(stage, &mcp.Tool{Name: "second"}, greet)
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(tool.Name)
	}
	// Output:
	// first
	// second
}

func ExampleServer_AddToolMiddleware() {
	server := mcp.NewServer(&mcp.Implementation{Name: "audited", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	server.AddToolMiddleware(func(next mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			fmt.Println("audit:", req.Params.Name)
			return next(ctx, req)
		}
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	printCall(ctx, session, "greet", nil)
	// Output:
	// audit: greet
	// "hello"
}

func ExampleServerOptions_filter() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, &mcp.ServerOptions{
		Filter: func(_ context.Context, req mcp.Request, f mcp.Feature) bool {
			extra := req.GetExtra()
			return f.Name != "refund" || extra != nil && extra.TokenInfo != nil && slices.Contains(extra.TokenInfo.Scopes, "admin")
		},
	})
	mcp.AddTool(server, &mcp.Tool{Name: "refund"}, greet)

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	printCall(ctx, session, "refund", nil)
	// Output: calling "tools/call": unknown tool "refund"
}

func ExampleServer_SetCallLimits() {
	server := mcp.NewServer(&mcp.Implementation{Name: "metered", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	server.SetCallLimits(mcp.CallLimits{MaxConcurrent: 100, PerSecond: 1.0 / 3600, Burst: 2})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	for range 3 {
		_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "greet"})
		_, refused := mcp.RetryAfter(err)
		fmt.Println("told to wait:", refused)
	}
	// Output:
	// told to wait: false
	// told to wait: false
	// told to wait: true
}

func ExampleServer_AddObserver() {
	server := mcp.NewServer(&mcp.Implementation{Name: "observed", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	outcomes := make(chan mcp.Outcome, 1)
	server.AddObserver(func(_ context.Context, o mcp.Outcome) {
		if o.Method == "tools/call" {
			outcomes <- o
		}
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	printCall(ctx, session, "greet", nil)
	o := <-outcomes
	fmt.Println(o.Name, o.Kind)
	// Output:
	// "hello"
	// greet answered
}
