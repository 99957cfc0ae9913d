package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// arrivalWhileWaiting has the response come once the caller is waiting for it.
func arrivalWhileWaiting() (bool, string) {
	return arrivedResponse(&arrivalWatcher{lag: 100 * time.Millisecond})
}

// arrivalBeforeWaiting has the response come before the caller is back from
// writing its request. A busy machine does that now and then; this does it every time.
func arrivalBeforeWaiting() (bool, string) {
	return arrivedResponse(&arrivalWatcher{holdWrites: true})
}

// arrivedResponse ends each call's context as soon as the SDK has read its
// response, which is a list long enough to take a while to decode.
func arrivedResponse(watcher *arrivalWatcher) (bool, string) {
	const calls, tools = 30, 500
	server := mcp.NewServer(impl, nil)
	for i := range tools {
		addTool(server, fmt.Sprint("tool", i), nil)
	}
	_, watcher.Transport = serveStdio(server)
	watcher.cancels, watcher.cancelled = make(chan func(), 1), make(chan struct{}, calls)
	session := must(mcp.NewClient(impl, nil).Connect(background, watcher, nil))
	lost := 0
	for range calls {
		ctx, cancel := context.WithCancel(background)
		watcher.cancels <- cancel
		if _, err := session.ListTools(ctx, nil); errors.Is(err, context.Canceled) {
			lost++
		} else {
			check(err)
		}
		await("the cancellation", ctx.Done())
	}
	return lost > 0, fmt.Sprintf("%d of %d calls lost their response", lost, calls)
}

// An arrivalWatcher cancels a call when the SDK, having read its response,
// comes back for another message.
type arrivalWatcher struct {
	mcp.Transport
	mcp.Connection
	lag        time.Duration // of each response
	holdWrites bool          // a call's Write returns only once it is cancelled

	cancels   chan func() // that of the call in flight
	arrived   func()      // the same, once its response has been read
	cancelled chan struct{}
}

func (w *arrivalWatcher) Connect(ctx context.Context) (mcp.Connection, error) {
	var err error
	w.Connection, err = w.Transport.Connect(ctx)
	return w, err
}

func (w *arrivalWatcher) Write(ctx context.Context, msg jsonrpc.Message) error {
	err := w.Connection.Write(ctx, msg)
	if req, ok := msg.(*jsonrpc.Request); ok && req.Method == "tools/list" && w.holdWrites && err == nil {
		await("the response", w.cancelled)
	}
	return err
}

func (w *arrivalWatcher) Read(ctx context.Context) (jsonrpc.Message, error) {
	if w.arrived != nil {
		w.arrived()
		w.arrived = nil
		w.cancelled <- struct{}{}
	}
	msg, err := w.Connection.Read(ctx)
	if _, ok := msg.(*jsonrpc.Response); ok && len(w.cancels) > 0 {
		w.arrived = <-w.cancels
		time.Sleep(w.lag)
	}
	return msg, err
}
