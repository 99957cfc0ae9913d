package tasks_test

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/store/boltstore"
	"github.com/belay-mcp/belay/tasks"
)

// BenchmarkCost times a tool that does nothing, with client and server in one process.
// A task is started, and then read without pause until it has its result.
func BenchmarkCost(b *testing.B) {
	plain := func(ctx context.Context, cs *mcp.ClientSession) error {
		_, err := cs.CallTool(ctx, call("plain", job{}))
		return err
	}
	untilFinal := func(tool string) func(context.Context, *mcp.ClientSession) error {
		return func(ctx context.Context, cs *mcp.ClientSession) error {
			task, err := tasks.Start(ctx, cs, call(tool, job{}))
			for err == nil && !task.Status.Final() {
				task, err = tasks.Get(ctx, cs, task.ID)
			}
			return err
		}
	}
	b.Run("without/call", func(b *testing.B) { measure(b, nil, 1, plain) })
	for name, open := range map[string]func(*testing.B) store.Store{
		"memory": func(*testing.B) store.Store { return new(store.Memory) },
		"bolt": func(b *testing.B) store.Store {
			s := get(boltstore.Open(filepath.Join(b.TempDir(), "tasks.db")))(b)
			b.Cleanup(func() { check(b, s.Close()) })
			return s
		},
	} {
		b.Run(name+"/call", func(b *testing.B) { measure(b, open(b), 1, plain) })
		b.Run(name+"/under-threshold", func(b *testing.B) { measure(b, open(b), 1, untilFinal("late")) })
		b.Run(name+"/task", func(b *testing.B) { measure(b, open(b), 1, untilFinal("task")) })
		b.Run(name+"/task-32-clients", func(b *testing.B) { measure(b, open(b), 32, untilFinal("task")) })
	}
}

func measure(b *testing.B, st store.Store, clients int, op func(context.Context, *mcp.ClientSession) error) {
	nothing := func(context.Context, *mcp.CallToolRequest, job) (*mcp.CallToolResult, done, error) {
		return nil, done{}, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bench"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "plain"}, nothing)
	if st != nil {
		runner := tasks.NewServer(server, &tasks.ServerOptions{Store: st})
		defer runner.Close()
		mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "task"}, nil), nothing)
		mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "late"}, &tasks.ToolOptions{After: lease}), nothing)
	}
	near, far := mcp.NewInMemoryTransports()
	get(server.Connect(b.Context(), far, nil))(b)
	cs := get(newClient().Connect(b.Context(), near, nil))(b)
	defer cs.Close()

	b.ReportAllocs()
	b.ResetTimer()
	var begun atomic.Int64
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for begun.Add(1) <= int64(b.N) {
				if err := op(b.Context(), cs); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	b.StopTimer()
}
