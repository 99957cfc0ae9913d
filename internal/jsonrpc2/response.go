package jsonrpc2

import (
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// responseContext is the context and the ticket of a response's Write. It lasts
// as long as the connection: ending it on cancellation would make some
// transports tear the whole connection down in mid-frame.
type responseContext struct{ in *Incoming }

func (responseContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (r responseContext) Done() <-chan struct{}     { return r.in.conn.released }
func (r responseContext) Err() error                { return lifetime{r.in.conn}.Err() }

func (r responseContext) Value(key any) any {
	switch key.(type) {
	case incomingKey:
		return r.in
	case ticketKey:
		return r
	case mustNotWait:
		return nil
	}
	return r.in.values.Value(key)
}

func (r responseContext) ticketFor(msg jsonrpc.Message) Ticket {
	if m, ok := msg.(*jsonrpc.Response); ok && m.ID == r.in.req.ID {
		return r
	}
	return nil
}

func (r responseContext) Defer() (busy bool) {
	c := r.in.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	r.in.deferred = true
	return c.running+c.waiting > 1
}

func (r responseContext) Commit() bool {
	in := r.in
	in.conn.mu.Lock()
	defer in.conn.mu.Unlock()
	if in.withdrawn != nil || in.phase == settled || in.conn.isReleased() {
		return false
	}
	in.phase, in.shelved = committed, nil
	return true
}

func (r responseContext) Finish(err error) {
	if err != nil {
		r.in.conn.noteWriteError(err)
	}
	r.in.settle(err)
}
