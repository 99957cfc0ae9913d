// Package jsonrpc holds the JSON-RPC 2.0 messages that cross an MCP connection.
// It is for people who write or wrap a transport.
package jsonrpc

import "encoding/json"

// A Message is a [*Request] or a [*Response].
type Message interface {
	isMessage()
}

// A Request is a call, which has an id and expects a response, or a
// notification, which has neither.
type Request struct {
	// ID is zero in a notification.
	ID ID
	// Method names what is asked for, and Params holds its parameters, if any.
	Method string
	Params json.RawMessage
	// Extra is what the transport knows about the request. It is not encoded.
	// A wrapper that replaces a request must carry it over.
	Extra any
}

// IsCall reports whether r expects a response.
func (r *Request) IsCall() bool { return r.ID.IsValid() }

// A Response answers the call that has the same id.
type Response struct {
	// Result is what a successful call returned.
	Result json.RawMessage
	// Error is set in place of Result when the call failed.
	Error error
	// ID is that of the call.
	ID ID
	// Extra is what the transport knows about the response. It is not encoded.
	Extra any
}

func (*Request) isMessage()  {}
func (*Response) isMessage() {}
