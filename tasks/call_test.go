package tasks_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/tasks"
)

func TestTaskOutlivesItsSession(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		first, began := s.connect(w), time.Now()
		id := start(t, first, "task", job{Seconds: 70})
		check(t, first.Close())
		equal(t, "time to start and leave", time.Since(began), 0)

		pass(2 * lease)
		for _, version := range []string{legacy, modern} {
			task := get(tasks.Get(t.Context(), s.connect(way{version, w.http}), id))(t)
			equal(t, "task", *task, tasks.Task{
				ID: id, Status: tasks.Working, Created: began.UTC(), Updated: began.UTC(), TTL: 24 * time.Hour, PollInterval: 2 * time.Second,
			})
		}
		for _, version := range []string{legacy, modern} {
			res := get(tasks.Wait(t.Context(), s.connect(way{version, w.http}), id, nil))(t)
			equal(t, "output", res.StructuredContent.(map[string]any)["slept"], any(json.Number("70")))
		}
		equal(t, "runs", s.runs.Load(), 1)
		equal(t, "log", s.log.String(), "")
	})
}

func TestEndings(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs, ctx := s.connect(w), t.Context()

		res := get(tasks.Call(ctx, cs, call("task", job{End: "tool error"})))(t)
		equal(t, "IsError", res.IsError, true)
		equal(t, "text", textOf(res), "out of paper")
		res = get(tasks.Call(ctx, cs, &mcp.CallToolParams{Name: "task", Arguments: map[string]any{"seconds": "x"}}))(t)
		contains(t, "bad arguments", textOf(res), "seconds")

		_, err := tasks.Call(ctx, cs, call("task", job{End: "protocol error"}))
		wantCode(t, err, 42, "on fire")
		wire, _ := errors.AsType[*jsonrpc.Error](err)
		equal(t, "data", string(wire.Data), `{"heat":9}`)

		_, err = tasks.Call(ctx, cs, call("task", job{End: "unavailable"}))
		wantCode(t, err, jsonrpc.CodeInternalError, "upstream is busy")
		_, err = tasks.Call(ctx, cs, call("task", job{End: "panic"}))
		wantCode(t, err, jsonrpc.CodeInternalError, "panicked")
		contains(t, "log", s.log.String(), "boom")
	})
}

func TestPlainCallsTouchNoStore(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		equal(t, "CallTool", textOf(get(cs.CallTool(t.Context(), call("task", job{Seconds: 1})))(t)), `{"slept":1}`)
		task := get(tasks.Start(t.Context(), cs, call("plain", job{Seconds: 2})))(t)
		equal(t, "id", task.ID, "")
		equal(t, "Start", textOf(task.Result), `{"slept":2}`)
		equal(t, "uses of the store", s.link.uses.Load(), 0)
	}, "2025-06-18", legacy, modern)
}

func TestRequiredTask(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		if _, err := cs.CallTool(t.Context(), call("required", job{})); w.version == modern {
			wantCode(t, err, mcp.CodeMissingRequiredClientCapabilities, "io.modelcontextprotocol/tasks")
		} else {
			wantCode(t, err, jsonrpc.CodeMethodNotFound, "must be called as a task")
		}
		equal(t, "runs", s.runs.Load(), 0)
	}, "2025-06-18", legacy, modern)
}

func TestHiddenToolStaysHidden(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		_, err := cs.CallTool(t.Context(), call("hidden", job{}))
		wantCode(t, err, jsonrpc.CodeInvalidParams, "unknown tool")
		_, err = tasks.Start(t.Context(), cs, call("hidden", job{}))
		wantCode(t, err, jsonrpc.CodeInvalidParams, "unknown tool")
		equal(t, "uses of the store", s.link.uses.Load(), 0)
	})
}

func TestThreshold(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		equal(t, "id of a quick call", get(tasks.Start(t.Context(), cs, call("late", job{Seconds: 4})))(t).ID, "")
		equal(t, "uses of the store", s.link.uses.Load(), 0)

		began := time.Now()
		id := start(t, cs, "late", job{Seconds: 60})
		equal(t, "time to become a task", time.Since(began), 5*time.Second)
		equal(t, "result", await(t, cs, id), `{"slept":60}`)
		equal(t, "runs", s.runs.Load(), 2)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := tasks.Start(ctx, cs, call("late", job{Seconds: 60}))
		equal(t, "error", err, context.DeadlineExceeded)
		synctest.Wait()
		contains(t, "a call cancelled in time", s.stops.String(), mcp.ErrCancelledByPeer.Error())

		s.link.cut.Store(true)
		task := get(tasks.Start(t.Context(), cs, call("late", job{Seconds: 9})))(t)
		equal(t, "result with no store", textOf(task.Result), `{"slept":9}`)
	}, modern)
}

func TestCancel(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		other := newSite(t, s.link.Store, tasks.ServerOptions{})
		here, there := s.connect(w), other.connect(w)

		id := start(t, here, "task", job{Seconds: 600})
		check(t, tasks.Cancel(t.Context(), there, id))
		synctest.Wait()
		equal(t, "cause", s.stops.String(), tasks.ErrCancelled.Error())
		_, err := tasks.Wait(t.Context(), here, id, nil)
		equal(t, "error", err, tasks.ErrCancelled)
		equal(t, "log", s.log.String(), "")
		if err := tasks.Cancel(t.Context(), here, id); w.version == modern {
			check(t, err)
		} else {
			wantCode(t, err, jsonrpc.CodeInvalidParams, "already cancelled")
		}

		// With the bus silent the worker learns of it from its lease, and what the
		// handler then returns changes nothing.
		other.link.deaf.Store(true)
		id = start(t, here, "task", job{Seconds: 600, End: "regardless"})
		check(t, tasks.Cancel(t.Context(), there, id))
		pass(lease / 3)
		equal(t, "status", status(t, here, id), tasks.Cancelled)
		contains(t, "log", s.log.String(), "result lost")
	})
}

func TestCallCancelsWhatItAbandonsAndWaitDoesNot(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		cs := s.connect(w)
		briefly := func() context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			t.Cleanup(cancel)
			return ctx
		}
		id := start(t, cs, "task", job{Seconds: 600})
		_, err := tasks.Wait(briefly(), cs, id, nil)
		equal(t, "Wait's error", err, context.DeadlineExceeded)
		_, err = tasks.Call(briefly(), cs, call("task", job{Seconds: 600}))
		equal(t, "Call's error", err, context.DeadlineExceeded)
		synctest.Wait()
		equal(t, "stopped", s.stops.String(), tasks.ErrCancelled.Error())
		equal(t, "status", status(t, cs, id), tasks.Working)
	})
}

func TestExpiry(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{TTL: time.Minute})
		cs := s.connect(w)
		ids := []string{start(t, cs, "task", job{}), start(t, cs, "task", job{Seconds: 600})}
		pass(time.Minute - time.Millisecond)
		equal(t, "status", status(t, cs, ids[0]), tasks.Completed)
		pass(time.Millisecond)
		for _, id := range append(ids, "", "no such id", strings.Repeat("A", 1<<12)) {
			_, err := tasks.Wait(t.Context(), cs, id, nil)
			if id == "" { // Wait would not send it.
				_, err = raw(t, cs, "tasks/get", members{"taskId": id})
			}
			if id != "" || !w.http || w.version != modern {
				wantCode(t, err, jsonrpc.CodeInvalidParams, "task not found")
			} else if err == nil {
				t.Fatal("a task with no id was found")
			}
		}
		contains(t, "cause", s.stops.String(), "expired")
	})
}

func TestOnlyItsOwnerSeesATask(t *testing.T) {
	for _, version := range []string{legacy, modern} {
		synctest.Test(t, func(t *testing.T) {
			s, w := newSite(t, nil, tasks.ServerOptions{}), way{version, true}
			ann := s.connectAs(w, newClient(), "ann")
			id := start(t, ann, "interview", job{})
			for _, stranger := range []*mcp.ClientSession{s.connectAs(w, newClient(), "bob"), s.connect(w)} {
				_, err := tasks.Wait(t.Context(), stranger, id, nil)
				wantCode(t, err, jsonrpc.CodeInvalidParams, "task not found")
				wantCode(t, tasks.Cancel(t.Context(), stranger, id), jsonrpc.CodeInvalidParams, "task not found")
				method := map[string]string{legacy: "tasks/result", modern: "tasks/update"}[version]
				_, err = raw(t, stranger, method, members{"taskId": id, "inputResponses": members{}})
				wantCode(t, err, jsonrpc.CodeInvalidParams, "task not found")
				if version == modern {
					check(t, tasks.Listen(t.Context(), stranger, id)) // With nothing granted, it ends at once.
				}
			}
			if stored := get(s.link.Get(t.Context(), "tasks", id))(t); strings.Contains(string(stored.Value), "secret") {
				t.Errorf("the token was stored: %s", stored.Value)
			}
			equal(t, "result", await(t, s.connectAs(w, newClient(), "ann"), id), "who! why!")
		})
	}
}

func TestList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := newSite(t, nil, tasks.ServerOptions{}), way{legacy, true}
		ann, bob, nobody := s.connectAs(w, newClient(), "ann"), s.connectAs(w, newClient(), "bob"), s.connect(w)
		start(t, bob, "task", job{})
		start(t, nobody, "task", job{})
		unlisted := map[string]bool{}
		for range 101 {
			unlisted[start(t, ann, "task", job{})] = true
		}
		for task, err := range tasks.List(t.Context(), ann) {
			check(t, err)
			equal(t, "is ann's, and new", unlisted[task.ID], true)
			delete(unlisted, task.ID)
		}
		equal(t, "unlisted", len(unlisted), 0)

		equal(t, "offered to ann", ann.InitializeResult().Capabilities.Tasks["list"] != nil, true)
		equal(t, "offered to nobody", nobody.InitializeResult().Capabilities.Tasks["list"] != nil, false)
		_, err := raw(t, nobody, "tasks/list", members{})
		wantCode(t, err, jsonrpc.CodeMethodNotFound, "authenticated")
		_, err = raw(t, ann, "tasks/list", members{"cursor": "?"})
		wantCode(t, err, jsonrpc.CodeInvalidParams, "cursor")
	})
}

func TestLegacyToolErrorHasAStatusMessage(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		cs := newSite(t, nil, tasks.ServerOptions{}).connect(w)
		id := start(t, cs, "task", job{End: "tool error"})
		synctest.Wait()
		task := get(raw(t, cs, "tasks/get", members{"taskId": id}))(t)
		equal(t, "status", task["status"], any("failed"))
		equal(t, "message", task["statusMessage"], any("the tool reported an error"))
	}, legacy)
}

func TestMiddlewareThatAnswersItself(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := newSite(t, nil, tasks.ServerOptions{})
		s.server.AddToolMiddleware(func(mcp.ToolHandler) mcp.ToolHandler {
			return func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return text("cached"), nil }
		})
		cs := s.connect(w)
		equal(t, "became a task", get(tasks.Start(t.Context(), cs, call("task", job{})))(t).ID != "", w.version == legacy)
		equal(t, "result", textOf(get(tasks.Call(t.Context(), cs, call("task", job{})))(t)), "cached")
	})
}
