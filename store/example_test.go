package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/belay-mcp/belay/store"
)

// Of two writers that have read the same revision, only the first succeeds.
func ExampleRecords() {
	ctx, records := context.Background(), new(store.Memory)
	job := store.Record{Key: "render", Value: []byte("waiting"), Expires: time.Now().Add(time.Hour)}
	if err := records.Put(ctx, "jobs", job); err != nil {
		log.Panic(err)
	}
	job, err := records.Get(ctx, "jobs", "render")
	if err != nil {
		log.Panic(err)
	}
	for _, worker := range []string{"east", "west"} {
		job.Value = []byte("taken by " + worker)
		fmt.Println(worker, "was too late:", errors.Is(records.Put(ctx, "jobs", job), store.ErrConflict))
	}
	// Output:
	// east was too late: false
	// west was too late: true
}

func ExampleLogs() {
	ctx, logs := context.Background(), new(store.Memory)
	stream, keep := store.Log{Group: "session", Name: "stream"}, store.Retention{Entries: 100, TTL: time.Minute}
	if err := logs.Open(ctx, stream, keep); err != nil {
		log.Panic(err)
	}
	for _, entry := range []string{"seen", "missed", "also missed"} {
		if _, err := logs.Append(ctx, stream, []byte(entry), keep); err != nil {
			log.Panic(err)
		}
	}
	entries, err := logs.Read(ctx, stream, 1)
	fmt.Printf("%q %v\n", entries, err)
	// Output: ["missed" "also missed"] <nil>
}
