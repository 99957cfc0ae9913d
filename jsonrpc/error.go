package jsonrpc

import (
	"encoding/json"
	"errors"
)

// The error codes that JSON-RPC 2.0 defines.
const (
	CodeParseError     = -32700 // the text is not JSON
	CodeInvalidRequest = -32600 // the JSON is not a request
	CodeMethodNotFound = -32601 // the receiver has no such method
	CodeInvalidParams  = -32602 // the params do not fit the method
	CodeInternalError  = -32603 // the receiver failed
)

// An Error is the error member of a response.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Is reports whether other is an [*Error] with the same code.
func (e *Error) Is(other error) bool {
	o, ok := other.(*Error)
	return ok && o.Code == e.Code
}

// wireForm gives err the code and data of the *Error that it wraps, if any.
// Zero is not a code, so it becomes CodeInternalError.
func wireForm(err error) Error {
	wire := Error{Code: CodeInternalError, Message: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		if inner.Code != 0 {
			wire.Code = inner.Code
		}
		wire.Data = inner.Data
	}
	return wire
}

// A DecodeError describes one message that could not be read. When a
// connection's Read returns one, only the request that it belongs to fails, and
// the session goes on.
type DecodeError struct {
	// Code is CodeParseError or CodeInvalidRequest.
	Code int64
	// ID is the message's id, if that much could be recovered.
	ID ID
	// IsRequest and IsResponse tell what the message was meant to be. Both are
	// false for text that resembles neither, such as a line of a log.
	IsRequest, IsResponse bool
	// Err is what was wrong.
	Err error
}

// Error says what was wrong.
func (e *DecodeError) Error() string {
	if e.Code == CodeParseError {
		return "parse error: " + e.Err.Error()
	}
	return "invalid message: " + e.Err.Error()
}

// Unwrap returns the cause, and an [*Error] with the code.
func (e *DecodeError) Unwrap() []error {
	return []error{e.Err, &Error{Code: e.Code, Message: e.Error()}}
}
