package mcp_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func ExampleNewStreamableHTTPHandler() {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{AllRevisions: true, SessionTimeout: 30 * time.Minute},
	))
	defer web.Close()

	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil)
	for _, opts := range []*mcp.ClientSessionOptions{nil, {ProtocolVersion: "2025-06-18"}} {
		session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL}, opts)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(session.InitializeResult().ProtocolVersion, " ")
		printCall(ctx, session, "greet", nil)
		session.Close()
	}
	// Output:
	// 2026-07-28 "hello"
	// 2025-06-18 "hello"
}

func ExampleReconnectOptions() {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()

	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, &mcp.ClientOptions{
		Reconnect: &mcp.ReconnectOptions{
			SafeToRetry: func(method string, _ mcp.Params) bool { return method != "tools/call" },
		},
	})
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	for forgotten := range server.Sessions() { // as in a restart
		forgotten.Close()
	}
	printCall(ctx, session, "greet", nil)
	// Output: "hello"
}

func ExampleWithProgress() {
	server := mcp.NewServer(&mcp.Implementation{Name: "builder", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "build"}, func(ctx context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
		for i, step := range []string{"compiling", "linking"} {
			report := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1), Total: 2, Message: step}
			if err := req.Session.NotifyProgress(ctx, report); err != nil {
				return nil, "", err
			}
		}
		return nil, "built", nil
	})

	// Each report gives the call another 30 seconds, up to ten minutes in all.
	session := connectInProcess(context.Background(), server, &mcp.ClientOptions{CallTimeout: 30 * time.Second, MaxCallTimeout: 10 * time.Minute})
	defer session.Close()
	ctx := mcp.WithProgress(context.Background(), func(p *mcp.ProgressNotificationParams) {
		fmt.Printf("%v/%v %s\n", p.Progress, p.Total, p.Message)
	})
	printCall(ctx, session, "build", nil)
	// Output:
	// 1/2 compiling
	// 2/2 linking
	// "built"
}

func ExampleClientSession_Subscribe() {
	server := mcp.NewServer(&mcp.Implementation{Name: "board", Version: "1.0.0"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{Name: "score", URI: "board:///score"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "1-0"}}}, nil
	})

	ctx, changed := context.Background(), make(chan string, 1)
	session := connectInProcess(ctx, server, &mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) { changed <- req.Params.URI },
	})
	defer session.Close()
	if err := session.Subscribe(ctx, &mcp.SubscribeParams{URI: "board:///score"}); err != nil {
		log.Fatal(err)
	}
	if err := server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "board:///score"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-changed)
	// Output: board:///score
}

func ExampleAddServerNotificationHandler() {
	type opened struct {
		mcp.ParamsBase
		Path string `json:"path"`
	}
	server, paths := mcp.NewServer(&mcp.Implementation{Name: "indexer", Version: "1.0.0"}, nil), make(chan string, 1)
	err := mcp.AddServerNotificationHandler(server, "editor/opened", func(_ context.Context, req *mcp.ServerRequest[*opened]) {
		if req.Params != nil {
			paths <- req.Params.Path
		}
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	if err := session.Notify(ctx, "editor/opened", &opened{Path: "main.go"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-paths)
	// Output: main.go
}

func ExampleStateSealer() {
	key := make([]byte, 32) // All replicas of a real server share one.
	rand.Read(key)
	sealer, err := mcp.NewStateSealer(10*time.Minute, key)
	if err != nil {
		log.Fatal(err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "buy"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
		var price int
		quoted, err := sealer.Open(req, &price)
		if err != nil {
			return nil, "", err
		}
		if !quoted {
			state, err := sealer.Seal(req, 40)
			return &mcp.CallToolResult{RequestState: state, InputRequests: mcp.InputRequestMap{"ok": &mcp.ElicitParams{Message: "Pay 40?"}}}, "", err
		}
		if answer, ok := req.Params.InputResponses["ok"].(*mcp.ElicitResult); !ok || answer.Action != "accept" {
			return nil, "not bought", nil
		}
		return nil, fmt.Sprint("paid ", price), nil
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	defer session.Close()
	printCall(ctx, session, "buy", nil)
	// Output: "paid 40"
}
