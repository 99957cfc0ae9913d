package jsonrpc2

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// Traits are what the engine needs to know about an incoming message.
type Traits struct {
	// Stream carried the message, or is nil.
	Stream Stream
	// Opening marks a call that later messages wait for, and that cannot be
	// cancelled.
	Opening bool
	// Probe marks a call that only asks whether this side is alive. One handler slot
	// beyond the limit is kept for it, so that a busy side is not taken for dead.
	Probe bool
	// Tag links a call and the notifications that report its progress.
	Tag string
	// Baggage is how many bytes it keeps alive beyond its own, such as HTTP headers.
	Baggage int
}

// A Reply is what a handler returned.
type Reply struct {
	Result json.RawMessage
	Err    error
	// Failure is the handler's own error, when Result only describes it.
	Failure error
	// Rejected says that Err arose before any handler was reached.
	Rejected bool
}

// A phase is a step in the life of an incoming call. It only ever advances.
type phase uint8

const (
	queued    phase = iota
	running         // its handler is
	ready           // its response is on the way to the wire
	committed       // its response can no longer be withdrawn
	settled
)

// An Incoming is a call or notification from the peer, and the context of its
// handler.
type Incoming struct {
	context.Context
	cancel context.CancelCauseFunc
	values context.Context // Context's parent, which never ends

	conn   *Conn
	req    *jsonrpc.Request
	traits Traits
	start  time.Time
	// tooLate is set as it is admitted, if closing had begun.
	tooLate bool

	// Data is the owner's. It is set before the handler starts.
	Data any

	// sending counts the notifications that must be written before the response.
	sending sync.WaitGroup

	// Guarded by conn.mu.
	links      [2]links
	phase      phase
	withdrawn  error // why the peer cancelled, if it did
	unwanted   bool  // the peer cancelled after the response was committed
	shelved    error // why the committed response waits for another try, if it does
	deferred   bool  // the transport will report through the ticket
	notified   bool  // sending has been added to
	holdsSlot  bool
	background bool
	outlives   bool      // its progress may follow its response
	progressOf *Outgoing // the call that this notification reports on
	after      []func(Outcome)

	// Written once, as the phase becomes ready.
	response jsonrpc.Response
	failure  error
	rejected bool
	worthy   bool // the response is work that could be lost
}

func (c *Conn) newIncoming(req *jsonrpc.Request) *Incoming {
	c.Heard()
	in := c.incoming(req, c.owner.Classify(req))
	if s := in.traits.Stream; s != nil && req.IsCall() {
		s.Admit(in)
	}
	return in
}

func (c *Conn) incoming(req *jsonrpc.Request, traits Traits) *Incoming {
	in := &Incoming{conn: c, req: req, traits: traits, start: time.Now(), values: c.base}
	if traits.Stream != nil {
		if ctx := traits.Stream.Context(); ctx != nil {
			in.values = context.WithoutCancel(ctx)
		}
	}
	in.Context, in.cancel = context.WithCancelCause(in.values)
	return in
}

// Value lets [From] find in.
func (in *Incoming) Value(key any) any {
	switch key.(type) {
	case incomingKey:
		return in
	case ticketKey:
		return nil
	}
	return in.Context.Value(key)
}

// Done implements [context.Context].
func (in *Incoming) Done() <-chan struct{} {
	in.watch()
	return in.Context.Done()
}

// Err implements [context.Context].
func (in *Incoming) Err() error {
	in.watch()
	return in.Context.Err()
}

func (in *Incoming) watch() {
	if s := in.traits.Stream; s != nil {
		s.Watch()
	}
}

// Request returns the message as it arrived.
func (in *Incoming) Request() *jsonrpc.Request { return in.req }

// Stream returns the stream that carried the message, or nil.
func (in *Incoming) Stream() Stream { return in.traits.Stream }

// Conn returns the connection that the message came on.
func (in *Incoming) Conn() *Conn { return in.conn }

// Interrupt ends the handler's context. The call is still answered.
func (in *Incoming) Interrupt(cause error) { in.cancel(cause) }

// Outlive lets progress follow the response, for work that goes on after it.
func (in *Incoming) Outlive() {
	in.conn.mu.Lock()
	defer in.conn.mu.Unlock()
	in.outlives = true
}

// AfterOutcome arranges for f to get the call's outcome. It reports false for a
// notification, and when the outcome is already fixed.
func (in *Incoming) AfterOutcome(f func(Outcome)) bool {
	in.conn.mu.Lock()
	defer in.conn.mu.Unlock()
	if !in.req.IsCall() || in.phase == settled {
		return false
	}
	in.after = append(in.after, f)
	return true
}
