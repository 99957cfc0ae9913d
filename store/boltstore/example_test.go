package boltstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/boltstore"
)

// What was written is there when the file is opened again. Give the store to
// tasks.NewServer, and tasks outlive the process.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "state.db")

	before, err := boltstore.Open(path)
	if err != nil {
		log.Panic(err)
	}
	job := store.Record{Key: "render", Value: []byte("half done"), Expires: time.Now().Add(time.Hour)}
	if err := errors.Join(before.Put(ctx, "jobs", job), before.Close()); err != nil {
		log.Panic(err)
	}

	after, err := boltstore.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer after.Close()
	job, err = after.Get(ctx, "jobs", "render")
	fmt.Println(string(job.Value), err)
	// Output: half done <nil>
}
