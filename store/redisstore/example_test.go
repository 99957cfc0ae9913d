package redisstore_test

import (
	"log"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/replicas"
	"github.com/belay-mcp/belay/store/redisstore"
	"github.com/belay-mcp/belay/tasks"
)

// Every process that runs this serves the same sessions and tasks. It needs a
// Redis server, so the tests only compile it.
func ExampleNew() {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer client.Close()
	shared := redisstore.New(client, &redisstore.Options{Prefix: "studio"})
	defer shared.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "studio", Version: "1.0.0"}, nil)
	runner := tasks.NewServer(server, &tasks.ServerOptions{Store: shared})
	defer runner.Close()
	log.Print(http.ListenAndServe("127.0.0.1:8080", replicas.NewHandler(server, shared, nil)))
}
