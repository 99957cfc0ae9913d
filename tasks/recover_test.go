package tasks_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store"
	"github.com/belay-mcp/belay/tasks"
)

func TestDeadWorker(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		dying := newSite(t, nil, tasks.ServerOptions{})
		a, b := newSite(t, dying.link.Store, tasks.ServerOptions{}), newSite(t, dying.link.Store, tasks.ServerOptions{})
		first, second := dying.connect(w), a.connect(w)
		once, again := start(t, first, "task", job{Seconds: 120}), start(t, first, "repeatable", job{Seconds: 120})
		pass(2 * lease)
		dying.link.cut.Store(true)
		pass(lease - time.Millisecond)
		equal(t, "status within the lease", status(t, second, once), tasks.Working)
		equal(t, "runs within the lease", a.runs.Load()+b.runs.Load(), 0)

		pass(lease / 4)
		task := get(tasks.Get(t.Context(), second, once))(t)
		equal(t, "status", task.Status, tasks.Failed)
		wantCode(t, task.Error, jsonrpc.CodeInternalError, "the process that ran the task has stopped")
		equal(t, "result", await(t, second, again), `{"slept":120}`)
		equal(t, "runs elsewhere", a.runs.Load()+b.runs.Load(), 1)
		contains(t, "why the first run ended", dying.stops.String(), "lease was lost")
	})
}

func TestWorkerThatLostItsLeaseCannotWrite(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		stalled := newSite(t, nil, tasks.ServerOptions{})
		other := newSite(t, stalled.link.Store, tasks.ServerOptions{})
		opts := &tasks.ToolOptions{Repeatable: true}
		stalled.addWith("race", opts, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			<-ctx.Done()
			time.Sleep(time.Second / 2)
			stalled.link.cut.Store(false)
			return text("stale"), nil
		})
		other.addWith("race", opts, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			time.Sleep(time.Minute)
			return text("fresh"), nil
		})
		id := start(t, stalled.connect(w), "race", job{})
		stalled.link.cut.Store(true)
		equal(t, "result", await(t, other.connect(w), id), "fresh")
		contains(t, "log", stalled.log.String(), "result lost")
	})
}

func TestRepeatedRunKeepsItsCallerAndCanAsk(t *testing.T) {
	for _, version := range []string{legacy, modern} {
		synctest.Test(t, func(t *testing.T) {
			dying, w := newSite(t, nil, tasks.ServerOptions{}), way{version, true}
			other := newSite(t, dying.link.Store, tasks.ServerOptions{})
			opts := &tasks.ToolOptions{Repeatable: true}
			dying.addWith("whoami", opts, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			})
			other.addWith("whoami", opts, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				token := req.Extra.TokenInfo
				if got := fmt.Sprint(token.UserID, token.Scopes, req.ClientInfo().Name, req.ProtocolVersion()); got != "ann[work]client"+version {
					return text(got), nil
				}
				return interview(ctx, req)
			})
			id := start(t, dying.connectAs(w, newClient(), "ann"), "whoami", job{})
			synctest.Wait()
			dying.link.cut.Store(true)
			pass(2 * lease)
			equal(t, "result", await(t, other.connectAs(w, newClient(), "ann"), id), "who! why!")
		})
	}
}

func TestTaskThatKillsEveryWorkerIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := newSite(t, nil, tasks.ServerOptions{}), way{version: modern}
		id := start(t, s.connect(w), "repeatable", job{Seconds: 6000})
		for range 3 {
			synctest.Wait()
			equal(t, "runs", s.runs.Load(), 1)
			s.link.cut.Store(true)
			s = newSite(t, s.link.Store, tasks.ServerOptions{})
			pass(2 * lease)
		}
		_, err := tasks.Wait(t.Context(), s.connect(w), id, nil)
		wantCode(t, err, jsonrpc.CodeInternalError, "third time")
	})
}

func TestRecoveryGetsPastWhatItCannotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dying, w := newSite(t, nil, tasks.ServerOptions{}), way{version: modern}
		for i := range 250 {
			check(t, dying.link.Put(t.Context(), "tasks", store.Record{
				Key: fmt.Sprint(i), Value: []byte(`{"version":99}`), Due: time.Now(), Expires: time.Now().Add(time.Hour),
			}))
		}
		id := start(t, dying.connect(w), "repeatable", job{Seconds: 60})
		dying.link.cut.Store(true)
		other := newSite(t, dying.link.Store, tasks.ServerOptions{})
		equal(t, "result", await(t, other.connect(w), id), `{"slept":60}`)
		contains(t, "log", other.log.String(), "format version")
	})
}

func TestOutageOfTheStore(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs, ctx := s.connect(w), t.Context()
		id := start(t, cs, "task", job{Seconds: 5})
		s.link.cut.Store(true)

		_, err := tasks.Start(ctx, cs, call("task", job{}))
		wantCode(t, err, mcp.CodeUnavailable, "unavailable")
		_, err = tasks.Get(ctx, cs, id)
		wantCode(t, err, mcp.CodeUnavailable, "unavailable")
		_, hinted := mcp.RetryAfter(err)
		equal(t, "hint", hinted, true)
		get(cs.CallTool(ctx, call("plain", job{})))(t)

		time.AfterFunc(20*time.Second, func() { s.link.cut.Store(false) })
		equal(t, "result", await(t, cs, id), `{"slept":5}`)
		equal(t, "runs of the task and the plain call", s.runs.Load(), 2)

		s.link.cut.Store(true)
		_, err = tasks.Wait(ctx, cs, id, nil)
		wantCode(t, err, mcp.CodeUnavailable, "unavailable")
	})
}

func TestWritesThatOnlySeemToFail(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		id := start(t, cs, "task", job{Seconds: 15})
		s.link.unsure.Store(true)
		equal(t, "result", await(t, cs, id), `{"slept":15}`)
		pass(lease)
		equal(t, "log", s.log.String(), "")
	})
}

func TestShutdown(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		other := newSite(t, s.link.Store, tasks.ServerOptions{})
		s.add("deaf", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			time.Sleep(time.Minute)
			return text("too late"), nil
		})
		cs := s.connect(w)
		quick, again := start(t, cs, "task", job{Seconds: 1}), start(t, cs, "repeatable", job{Seconds: 60})
		stubborn := start(t, cs, "task", job{Seconds: 60, End: "regardless"})
		doomed := []string{start(t, cs, "task", job{Seconds: 60}), start(t, cs, "deaf", job{})}

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		began := time.Now()
		equal(t, "Shutdown", s.runner.Shutdown(ctx), context.DeadlineExceeded)
		equal(t, "time to shut down", time.Since(began), 2*time.Second)
		s.runner.Close()
		equal(t, "time to close", time.Since(began), 3*time.Second)

		_, err := tasks.Start(t.Context(), cs, call("task", job{}))
		wantCode(t, err, mcp.CodeUnavailable, "shut down")
		equal(t, "finished in time", await(t, cs, quick), `{"slept":1}`)
		equal(t, "finished as it was stopped", await(t, cs, stubborn), `{"slept":60}`)
		for _, id := range doomed {
			_, err = tasks.Wait(t.Context(), cs, id, nil)
			wantCode(t, err, jsonrpc.CodeInternalError, "shut down")
		}
		pass(lease / 4)
		equal(t, "runs handed over", other.runs.Load(), 1)
		equal(t, "handed over", await(t, cs, again), `{"slept":60}`)
		check(t, other.runner.Shutdown(t.Context()))
	})
}
