// Replicas is one of any number of processes that serve the same sessions and tasks.
//
//	redis-server --bind 127.0.0.1 --appendonly yes &
//	go run ./examples/replicas -addr 127.0.0.1:8081 &
//	go run ./examples/replicas -addr 127.0.0.1:8082 &
//
// A session or a task that begins at one address goes on at the other.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/replicas"
	"github.com/belay-mcp/belay/store/redisstore"
	"github.com/belay-mcp/belay/tasks"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8081", "the address to listen on")
	redisURL := flag.String("redis", "redis://127.0.0.1:6379", "the URL of Redis")
	flag.Parse()
	if err := run(*addr, *redisURL); err != nil {
		log.Fatal(err)
	}
}

func run(addr, redisURL string) error {
	redisOptions, err := redis.ParseURL(redisURL)
	if err != nil {
		return err
	}
	client := redis.NewClient(redisOptions)
	defer client.Close()
	shared := redisstore.New(client, nil)
	defer shared.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "replicas", Version: "1.0.0"}, nil)
	runner := tasks.NewServer(server, &tasks.ServerOptions{Store: shared})
	defer runner.Close()
	wait := &mcp.Tool{Name: "wait", Description: "Waits, and says which replica did."}
	mcp.AddTool(server, runner.Tool(wait, &tasks.ToolOptions{After: time.Second, Repeatable: true}), waitOn(addr))

	handler := replicas.NewHandler(server, shared, &replicas.Options{HTTP: mcp.StreamableHTTPOptions{Logger: slog.Default()}})
	web := &http.Server{Addr: addr, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- web.ListenAndServe() }()

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	select {
	case err = <-failed:
	case <-interrupted.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// Calls that outlast the grace period are answered just after it.
	lastAnswers, cancel := context.WithTimeout(context.Background(), 12*time.Second)
	defer cancel()
	return errors.Join(err, handler.Shutdown(grace), web.Shutdown(lastAnswers))
}

type waitArgs struct {
	Seconds uint16 `json:"seconds" jsonschema:"how long to wait"`
}

func waitOn(replica string) mcp.ToolHandlerFor[waitArgs, any] {
	return func(ctx context.Context, _ *mcp.CallToolRequest, in waitArgs) (*mcp.CallToolResult, any, error) {
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(time.Duration(in.Seconds) * time.Second):
		}
		text := fmt.Sprintf("%s waited %d s", replica, in.Seconds)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
}
