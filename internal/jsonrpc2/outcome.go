package jsonrpc2

import (
	"slices"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Kind is one of the ways in which a request can end.
type Kind string

// The outcomes. Only Answered occurs in both directions.
const (
	Answered      Kind = "answered"
	Rejected      Kind = "rejected"
	Cancelled     Kind = "cancelled"
	Undeliverable Kind = "undeliverable"
	Abandoned     Kind = "abandoned"
	Failed        Kind = "failed"
)

// An Outcome is how a request ended.
type Outcome struct {
	Request  *jsonrpc.Request
	Incoming bool
	Kind     Kind
	Start    time.Time
	// Err is the cause, or the error that the request was answered with.
	Err error
	// Lost is set when a handler finished its work and nobody received it.
	Lost bool
	// Background marks a call that the SDK made or served for its own ends.
	Background bool
}

// A Status describes a request in flight.
type Status struct {
	Request  *jsonrpc.Request
	Incoming bool
	Start    time.Time
	// Queued and Responding are both false while the handler, or the peer, works.
	Queued, Responding bool
	Cancelled          bool
	Background         bool
}

// InFlight lists the requests that have no outcome yet.
func (c *Conn) InFlight() []Status {
	c.mu.Lock()
	incoming := slices.Collect(c.inFlight.all)
	c.mu.Unlock()
	for _, in := range incoming {
		in.watch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []Status
	for in := range c.inFlight.all {
		all = append(all, Status{
			Request: in.req, Incoming: true, Start: in.start,
			Queued: in.phase == queued, Responding: in.phase >= ready,
			Cancelled: in.withdrawn != nil, Background: in.background,
		})
	}
	for _, out := range c.calls {
		all = append(all, Status{Request: &out.req, Start: out.start, Background: out.background})
	}
	return all
}
