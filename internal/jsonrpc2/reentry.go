package jsonrpc2

import (
	"context"
	"reflect"
	"runtime"
)

// A handler that calls or closes its own session must not be made to wait for
// itself. Its context gives it away, but Close takes none and many handlers pass
// context.Background, so the call stack is the second witness. It is only read
// while this connection has a handler running.

//go:noinline
func handleCall(in *Incoming) Reply { return in.conn.owner.Handle(in) }

//go:noinline
func handleNotification(in *Incoming) { in.conn.owner.Handle(in) }

// runHook runs a callback that closing waits for.
//
//go:noinline
func runHook(c *Conn, hook func()) {
	c.hooks.Add(1)
	defer c.hooks.Add(-1)
	hook()
}

// inHook reports whether the caller may be one of c's callbacks.
func (c *Conn) inHook() bool { return c.hooks.Load() > 0 && calledFrom(runHook) }

// calledFrom reports whether fn is among the callers of this goroutine.
func calledFrom[F func(*Incoming) | func(*Incoming) Reply | func(*Conn, func())](fn F) bool {
	entry := reflect.ValueOf(fn).Pointer()
	var pcs [64]uintptr
	for skip := 2; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		for _, pc := range pcs[:n] {
			if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == entry {
				return true
			}
		}
		if n < len(pcs) {
			return false
		}
	}
}

// yieldIfHandler lets queued messages go ahead when the caller is the handler
// that holds them up. c.mu is held.
func (c *Conn) yieldIfHandler(ctx context.Context) {
	head := c.head
	if head != nil && (From(ctx) == head || !head.req.IsCall() && calledFrom(handleNotification)) {
		c.letOthersRun(head)
	}
}

// inHandler reports whether the caller may be one of c's handlers.
func (c *Conn) inHandler(ctx context.Context) bool {
	c.mu.Lock()
	calls, head := c.running > 0, c.head
	c.mu.Unlock()
	if in := From(ctx); in != nil {
		return in.conn == c && (calls || head != nil)
	}
	if head != nil && !head.req.IsCall() {
		if calledFrom(handleNotification) {
			return true
		}
	} else if head != nil {
		calls = true
	}
	return calls && calledFrom(handleCall)
}
