package mcp_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/mcp"
)

func ExampleServer_AddReceivingMiddleware() {
	server := mcp.NewServer(&mcp.Implementation{Name: "logged", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, greet)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			fmt.Println("received", method)
			return next(ctx, method, req)
		}
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	printCall(ctx, session, "greet", nil)
	// Output:
	// received server/discover
	// received tools/call
	// "hello"
}

func ExampleAddReceivingCustomMethod() {
	type query struct {
		mcp.ParamsBase
		Text string `json:"text"`
	}
	type count struct {
		mcp.ResultBase
		Words int `json:"words"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "counter", Version: "1.0.0"}, nil)
	err := mcp.AddReceivingCustomMethod(server, "acme/count", func(_ context.Context, _ *mcp.ServerSession, q *query) (*count, error) {
		if q == nil {
			return &count{}, nil
		}
		return &count{Words: len(strings.Fields(q.Text))}, nil
	})
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	var result count
	err = session.Call(ctx, "acme/count", &query{Text: "on belay, climb on"}, &result)
	fmt.Println(result.Words, err)
	// Output: 4 <nil>
}

// A tool has the client's model write something. It returns the request, and runs again with the answer.
func Example_sampling() {
	server := mcp.NewServer(&mcp.Implementation{Name: "poet", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "rhyme"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		if answer, ok := req.Params.InputResponses["word"].(*mcp.CreateMessageWithToolsResult); ok {
			return &mcp.CallToolResult{Content: answer.Content}, nil, nil
		}
		question := &mcp.SamplingMessage{Role: "user", Content: &mcp.TextContent{Text: "What rhymes with rope?"}}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{
			"word": &mcp.CreateMessageParams{Messages: []*mcp.SamplingMessage{question}, MaxTokens: 10},
		}}, nil, nil
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Model: "stand-in", Role: "assistant", Content: &mcp.TextContent{Text: "slope"}}, nil
		},
	})
	defer session.Close()
	printCall(ctx, session, "rhyme", nil)
	// Output: slope
}

func ExampleClientSession_Complete() {
	server := mcp.NewServer(&mcp.Implementation{Name: "tutor", Version: "1.0.0"}, &mcp.ServerOptions{
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			knots := slices.DeleteFunc([]string{"bowline", "butterfly", "prusik"}, func(knot string) bool {
				return !strings.HasPrefix(knot, req.Params.Argument.Value)
			})
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: knots}}, nil
		},
	})

	ctx := context.Background()
	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	result, err := session.Complete(ctx, &mcp.CompleteParams{
		Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "explain"},
		Argument: mcp.CompleteParamsArgument{Name: "topic", Value: "b"},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Completion.Values)
	// Output: [bowline butterfly]
}

func ExampleNewLoggingHandler() {
	server := mcp.NewServer(&mcp.Implementation{Name: "builder", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "build"}, func(ctx context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		logger := slog.New(mcp.NewLoggingHandler(req.Session, nil))
		logger.InfoContext(ctx, "starting") // below the client's level
		logger.WarnContext(ctx, "the cache is cold")
		return nil, nil, nil
	})

	ctx, logged := context.Background(), make(chan *mcp.LoggingMessageParams, 2)
	session := connectInProcess(ctx, server, &mcp.ClientOptions{
		LoggingMessageHandler: func(_ context.Context, req *mcp.LoggingMessageRequest) { logged <- req.Params },
	})
	defer session.Close()
	if err := session.SetLoggingLevel(ctx, &mcp.SetLoggingLevelParams{Level: "warning"}); err != nil {
		log.Panic(err)
	}
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "build"}); err != nil {
		log.Panic(err)
	}
	message := <-logged
	fmt.Println(message.Level, message.Data.(map[string]any)["msg"])
	// Output: warning the cache is cold
}
