package replicas_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store"
)

var defaults mcp.StreamableHTTPOptions

func (f *fleet) updated(replica int, uri string) {
	f.check(f.servers[replica].ResourceUpdated(f.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri}))
	synctest.Wait()
}

func (f *fleet) copies(replica int) []*mcp.ServerSession {
	synctest.Wait()
	return slices.Collect(f.servers[replica].Sessions())
}

func TestAnyReplicaServesAnyRequest(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		withFleet(t, mcp.StreamableHTTPOptions{JSONResponse: asJSON}, func(f *fleet) {
			cs := f.connect(legacy, nil)
			defer cs.Close()
			var wg sync.WaitGroup
			for range 9 {
				wg.Go(func() {
					f.call(cs, "who", nil, "hello ann")
					f.call(cs, "ping", nil, "pinged")
				})
			}
			wg.Wait()
			for replica := range f.servers {
				if n := len(f.copies(replica)); n != 1 {
					f.Errorf("replica %d has %d copies", replica, n)
				}
			}
		})
	}
}

func TestLogLevelIsSharedEvenWithoutTheBus(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		f.store.deaf.Store(true)
		f.do(0, "POST", id, callOf("log", "{}")).want(200, "logged", 0)
		f.do(1, "POST", id, request("logging/setLevel", `{"level":"info"}`)).want(200, "result", 1)
		f.do(0, "POST", id, callOf("log", "{}")).want(200, "logged", 1)
		f.do(2, "POST", id, callOf("log", "{}")).want(200, "logged", 1)
	})
}

func TestCancellationReachesTheHandler(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id, other := f.open(), f.open()
		call := f.do(0, "POST", id, callOf("work", `{"minutes":9}`))
		const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"bored"}}`
		f.do(2, "POST", other, cancel)
		if _, causes := f.settled(); len(causes) > 0 {
			f.Fatal("another session cancelled the call")
		}
		f.do(2, "POST", id, cancel).want(202, "error", 0)
		call.want(200, "jsonrpc", 0).wantEnded()
		f.wantOutcome(mcp.OutcomeCancelled)
		if _, causes := f.settled(); !errors.Is(causes[0], mcp.ErrCancelledByPeer) || !strings.Contains(causes[0].Error(), "bored") {
			f.Fatalf("got cause %v", causes[0])
		}
	})
}

func TestDeleteEndsTheSessionEverywhere(t *testing.T) {
	for _, deaf := range []bool{false, true} {
		withFleet(t, defaults, func(f *fleet) {
			id := f.open()
			call, stream := f.do(0, "POST", id, callOf("work", `{"minutes":9}`)), f.do(1, "GET", id, "")
			f.store.deaf.Store(deaf)
			f.do(2, "DELETE", id, "").want(204, "error", 0)
			f.do(0, "POST", id, callOf("who", "{}")).want(404, "not found", 1)
			if deaf {
				time.Sleep(30 * time.Second)
			}
			call.wantEnded()
			stream.wantEnded()
			if _, causes := f.settled(); len(causes) != 1 || len(f.copies(0))+len(f.copies(1)) > 0 {
				f.Fatalf("a handler or a copy is left; causes: %v", causes)
			}
		})
	}
}

func TestClosingASessionEndsItButShuttingDownDoesNot(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		stream := f.do(0, "GET", id, "")
		call := f.do(0, "POST", id, callOf("work", `{"minutes":1}`))
		done := make(chan error)
		go func() { done <- f.handlers[0].Shutdown(f.Context()) }()
		stream.wantEnded()
		f.do(0, "POST", id, callOf("who", "{}")).want(503, "shutting down", 1)
		f.check(<-done)
		call.want(200, "worked", 1)

		f.do(1, "POST", id, callOf("who", "{}")).want(200, "hello bob", 1)
		f.check(f.servers[1].Shutdown(f.Context()))
		f.do(1, "POST", id, callOf("who", "{}")).want(503, "shutting down", 1)

		f.do(2, "POST", id, callOf("who", "{}")).want(200, "hello bob", 1)
		f.check(f.copies(2)[0].Close())
		f.do(2, "POST", id, callOf("who", "{}")).want(404, "not found", 1)
	})
}

func TestStreamResumesOnAnotherReplica(t *testing.T) {
	// The longer call outlasts its idle copy, its log's TTL and its session's timeout.
	for _, minutes := range []int{0, 20} {
		withFleet(t, mcp.StreamableHTTPOptions{SessionTimeout: 10 * time.Minute}, func(f *fleet) {
			id := f.open()
			call := f.do(0, "POST", id, callOf("work", fmt.Sprintf(`{"minutes":%d,"pause":true}`, minutes)))
			call.want(200, "worked", 0).wantEnded()
			if got, _ := f.settled(); len(got) > 0 {
				f.Fatalf("an answer that nobody has fetched is %s", got[0].Kind)
			}
			rest := f.do(2, "GET", id, "", "Last-Event-ID", call.lastEventID())
			time.Sleep(time.Duration(minutes) * time.Minute)
			rest.want(200, "worked", 1).wantEnded()
			f.wantOutcome(mcp.OutcomeAnswered)
		})
	}
}

func TestAnswerThatNobodyFetchesIsUndeliverable(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		f.do(0, "POST", f.open(), callOf("work", `{"pause":true}`))
		time.Sleep(5 * time.Minute)
		f.wantOutcome(mcp.OutcomeUndeliverable)
	})
}

func TestStreamOfASilentReplicaIsGivenUp(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		call := f.do(0, "POST", id, callOf("work", `{"minutes":9,"pause":true}`))
		f.store.deaf.Store(true)
		start := time.Now()
		f.do(1, "GET", id, "", "Last-Event-ID", call.lastEventID()).want(410, "no replica", 1)
		if took := time.Since(start); took != 4*time.Second {
			f.Fatalf("it took %v", took)
		}
	})
}

func TestOwnStreamMovesAndLosesNothing(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		notify := func(method string) error { return f.copies(0)[0].Notify(f.Context(), method, nil) }
		if err := notify("unheard"); !errors.Is(err, mcp.ErrNotDelivered) {
			f.Fatalf("with no stream: %v", err)
		}
		first := f.do(1, "GET", id, "")
		f.check(notify("one"))
		seen := first.want(200, `"one"`, 1).lastEventID()
		f.check(notify("two"))
		second := f.do(2, "GET", id, "", "Last-Event-ID", seen)
		first.wantEnded()
		f.check(notify("three"))
		second.want(200, `"one"`, 0).want(200, `"two"`, 1).want(200, `"three"`, 1)
		f.do(2, "GET", id, "").want(200, "jsonrpc", 0)
		second.wantEnded()
	})
}

func TestNewsReachesEachListenerOnce(t *testing.T) {
	for _, version := range []string{legacy, modern} {
		withFleet(t, defaults, func(f *fleet) {
			var changes, updates atomic.Int32
			cs := f.connect(version, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
				ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) },
			})
			defer cs.Close()
			f.check(cs.Subscribe(f.Context(), &mcp.SubscribeParams{URI: "test://a"}))
			time.Sleep(10 * time.Minute) // The copy that took the subscription goes.
			for range 3 {
				f.call(cs, "who", nil, "hello ann")
			}
			for replica, server := range f.servers {
				f.updated(replica, "test://a")
				f.updated(replica, "test://b")
				server.RemoveTools("log")
				time.Sleep(time.Second)
			}
			f.check(cs.Unsubscribe(f.Context(), &mcp.UnsubscribeParams{URI: "test://a"}))
			synctest.Wait()
			f.updated(0, "test://a")
			if changes.Load() != 3 || updates.Load() != 3 {
				f.Fatalf("%s: got %d changes and %d updates, want 3 of each", version, changes.Load(), updates.Load())
			}
		})
	}
}

func TestStoreIsDown(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		stream := f.do(1, "GET", id, "")
		f.do(1, "POST", id, request("resources/subscribe", `{"uri":"test://a"}`))
		f.store.down.Store(true)
		f.add(defaults)
		for _, r := range []*reply{
			f.do(0, "POST", id, callOf("who", "{}")), f.do(3, "POST", id, callOf("who", "{}")), f.do(0, "POST", "", initialize),
			f.do(0, "GET", id, ""), f.do(0, "DELETE", id, ""), f.do(0, "POST", "unknown", callOf("who", "{}")),
		} {
			if r.want(503, "unavailable", 1).want(503, "10.0.0.1", 0).header.Get("Retry-After") == "" {
				f.Error("no Retry-After")
			}
		}
		if log := f.log.String(); strings.Count(log, "10.0.0.1") != 2 {
			f.Errorf("want one line from each replica that was asked, got %s", log)
		}
		cs := f.connect(modern, nil)
		defer cs.Close()
		f.call(cs, "who", nil, "hello ann")
		time.Sleep(2 * time.Minute)

		f.store.down.Store(false)
		time.Sleep(time.Second)
		f.do(3, "POST", id, callOf("who", "{}")).want(200, "hello bob", 1)
		f.updated(3, "test://a")
		stream.want(200, "test://a", 1)
		moved := f.do(3, "GET", id, "")
		f.updated(0, "test://a")
		moved.want(200, "test://a", 1)
	})
}

func TestStoreThatLostItsLatestWritesIsBelieved(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		id := f.open()
		old, err := f.store.Get(f.Context(), "replicas", keyOf(id))
		f.check(err)
		setLevel := request("logging/setLevel", `{"level":"info"}`)
		f.do(0, "POST", id, setLevel)
		old.Revision = 0
		f.check(errors.Join(f.store.Delete(f.Context(), "replicas", old.Key), f.store.Put(f.Context(), "replicas", old)))
		f.do(0, "POST", id, callOf("log", "{}")).want(200, "logged", 0)
		f.do(0, "POST", id, setLevel).want(200, "result", 1)
		f.do(1, "POST", id, callOf("log", "{}")).want(200, "logged", 1)
	})
}

func TestModernRequestsTouchNoStore(t *testing.T) {
	withFleet(t, defaults, func(f *fleet) {
		before := f.store.uses.Load()
		cs := f.connect(modern, nil)
		f.call(cs, "who", nil, "hello ann")
		f.check(cs.Close())
		if n := f.store.uses.Load() - before; n != 0 {
			f.Fatalf("the store was used %d times", n)
		}
	})
}

func TestSessionOutlivesItsCopiesUntilItsTimeout(t *testing.T) {
	withFleet(t, mcp.StreamableHTTPOptions{SessionTimeout: time.Hour, MaxSessions: 1}, func(f *fleet) {
		id := f.open()
		f.open() // takes the place of its copies
		for range 3 {
			time.Sleep(time.Hour - time.Second)
			if n := len(f.copies(0)); n > 0 {
				f.Fatalf("%d idle copies are left", n)
			}
			f.do(0, "POST", id, callOf("who", "{}")).want(200, "hello bob", 1)
		}
		time.Sleep(75 * time.Minute)
		f.do(0, "POST", id, callOf("who", "{}")).want(404, "not found", 1)
	})
}

func TestRefusals(t *testing.T) {
	withFleet(t, mcp.StreamableHTTPOptions{MaxRequestBodyBytes: 2 << 20, MaxSessions: 1}, func(f *fleet) {
		ann := []string{"Authorization", "Bearer ann"}
		owned, who := f.open(ann...), callOf("who", "{}")
		f.do(2, "POST", owned, who, ann...).want(200, "hello", 1)
		f.do(2, "POST", owned, who, "Authorization", "Bearer eve").want(403, "mismatch", 1)
		f.do(2, "DELETE", owned, "").want(403, "mismatch", 1)

		id := f.open()
		for _, session := range []string{"", id} {
			f.do(0, "POST", session, initialize, "Origin", "https://other.example").want(403, "Origin header", 1)
			f.do(0, "POST", session, initialize+strings.Repeat(" ", 2<<20)).want(413, "MaxRequestBodyBytes", 1)
			f.do(0, "POST", session, "{").want(400, "error\":", 1)
			f.do(0, "POST", session, who, "Mcp-Protocol-Version", "1999-01-01").want(400, "Unsupported", 1)
			f.do(0, "PUT", session, who).want(405, "Not Allowed", 1)
		}
		f.do(0, "POST", "", who).want(400, "Mcp-Session-Id", 1)
		f.do(0, "GET", id, "", "Last-Event-ID", "a_-1").want(400, "malformed", 1)
		f.do(0, "GET", id, "", "Last-Event-ID", "a_1").want(400, "not stored", 1)
		f.do(0, "POST", id, request("resources/subscribe", `{"uri":"`+strings.Repeat("a", 1<<20)+`"}`)).want(200, "limited to", 1)
		f.do(0, "GET", id, "")
		f.do(0, "POST", "", initialize).want(503, "MaxSessions", 1)
	})
}

func TestEveryFormatOpens(t *testing.T) {
	files, err := filepath.Glob("testdata/format-*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, file := range files {
		withFleet(t, defaults, func(f *fleet) {
			var kept struct {
				ID, Key      string
				Record, News json.RawMessage
				Events       []json.RawMessage
			}
			data, err := os.ReadFile(file)
			f.check(errors.Join(err, json.Unmarshal(data, &kept)))
			ctx, log, keep := f.Context(), store.Log{Group: "replicas/" + kept.Key, Name: "OWN"}, store.Retention{TTL: time.Hour, Entries: 9}
			record := store.Record{Key: kept.Key, Value: kept.Record, Expires: time.Now().Add(48 * time.Hour)}
			f.check(errors.Join(f.store.Put(ctx, "replicas", record), f.store.Open(ctx, log, keep)))
			for _, event := range kept.Events {
				_, err := f.store.Append(ctx, log, event, keep)
				f.check(err)
			}
			f.do(0, "POST", kept.ID, callOf("who", "{}")).want(200, "hello kept", 1)
			f.do(0, "POST", kept.ID, callOf("log", "{}")).want(200, "logged", 0)
			stream := f.do(1, "GET", kept.ID, "", "Last-Event-ID", "OWN_0").want(200, "first", 0).want(200, "second", 1)
			f.check(f.store.Publish(ctx, "replicas/news", kept.News))
			stream.want(200, "test://a", 1)

			record.Revision, record.Value = 2, []byte(`{"format":99}`)
			f.check(f.store.Put(ctx, "replicas", record))
			f.do(0, "POST", kept.ID, callOf("who", "{}")).want(503, "unavailable", 1)
		})
	}
}
