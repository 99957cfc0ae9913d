package jsonrpc2

import (
	"context"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Ticket lets a transport report on one message after its Write has returned.
// It travels in Write's context, so it survives a wrapped connection. A
// transport that ignores it is judged by what Write returns.
type Ticket interface {
	// Defer says that Write will return nil with the message's fate still open.
	// It reports whether other messages are likely to follow soon.
	Defer() (busy bool)
	// Commit asks to put the message on the wire now. False means that it has
	// been withdrawn and must be dropped; nothing more need be reported.
	Commit() bool
	// Finish reports that a deferred message was written, or why it was not. It
	// runs observers, so the transport must hold no lock.
	Finish(error)
}

// A Stream is the channel that brought a request, on a transport that keeps one
// for each request or batch.
type Stream interface {
	// Context has the values that the request's handler should see, or is nil.
	Context() context.Context
	// Admit hands the stream a call that it carried, before anything is written
	// for that call.
	Admit(*Incoming)
	// Watch says that somebody now cares when the call's context ends. Until then the
	// stream need not look out for a peer that hangs up. It is called often.
	Watch()
	// CarriesRequests reports whether what a handler sends the peer goes on the
	// stream too, and so must be written before the response ends it.
	CarriesRequests() bool
	// Forgo says that the call will get no response.
	Forgo(*Incoming)
	// Cancels reports whether what kept a response from being committed shows that the peer has
	// withdrawn its calls, and with what reason.
	Cancels(error) (reason string, ok bool)
}

type (
	incomingKey struct{}
	ticketKey   struct{}
	mustNotWait struct{}
)

// A ticketHolder is a context that was made for writing one message.
type ticketHolder interface {
	// ticketFor returns nil for any other message, such as one that a wrapper adds.
	ticketFor(jsonrpc.Message) Ticket
}

// TicketFor returns the ticket of the message that Write was called with, or nil.
func TicketFor(ctx context.Context, msg jsonrpc.Message) Ticket {
	if holder, ok := ctx.Value(ticketKey{}).(ticketHolder); ok {
		return holder.ticketFor(msg)
	}
	return nil
}

// From returns the incoming message that ctx descends from, or nil.
func From(ctx context.Context) *Incoming {
	in, _ := ctx.Value(incomingKey{}).(*Incoming)
	return in
}

// WithoutWaiting marks a notification whose sender has other peers to serve. A
// transport queues it or fails, and does not wait for a slow peer.
func WithoutWaiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, mustNotWait{}, true)
}

// MayWait reports whether a transport may hold up the sender of ctx's message.
func MayWait(ctx context.Context) bool { return ctx.Value(mustNotWait{}) == nil }

// Detach returns a context that has the values of ctx, does not end, and belongs to
// no request.
func Detach(ctx context.Context) context.Context { return detached{context.WithoutCancel(ctx)} }

type detached struct{ context.Context }

func (d detached) Value(key any) any {
	switch key.(type) {
	case incomingKey, ticketKey, mustNotWait:
		return nil
	}
	return d.Context.Value(key)
}
