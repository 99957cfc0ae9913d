package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

var errClosed = errors.New("the proxy has closed")

// codeResourceNotFound is what the legacy revisions have in place of invalid params.
const codeResourceNotFound = -32002

func errorf(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A downError is why there was no connection to send a request on.
type downError struct{ cause error }

func (e downError) Error() string { return e.cause.Error() }

// answerIn returns the error that a peer answered with, if it concerns the request
// and not the hop that carried it.
func answerIn(err error) *jsonrpc.Error {
	if status, ok := errors.AsType[*mcp.HTTPError](err); ok &&
		(status.StatusCode == http.StatusUnauthorized || status.StatusCode == http.StatusForbidden) {
		return nil
	}
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || errors.Is(err, mcp.ErrSessionMissing) ||
		answer.Code == mcp.CodeHeaderMismatch || answer.Code == mcp.CodeUnsupportedProtocolVersion {
		return nil
	}
	return answer
}

// explain returns what a caller is told of a failed request. Addresses, commands
// and their output are for the log alone.
func (u *upstream) explain(ctx context.Context, c *caller, err error) error {
	answer := answerIn(err)
	down, isDown := errors.AsType[downError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case answer != nil && answer.Code == codeResourceNotFound && c.modern:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: answer.Message, Data: answer.Data}
	case answer != nil:
		return answer
	case isDown && errors.Is(down.cause, mcp.ErrLimitExceeded):
		return errorf(mcp.CodeUnavailable, "upstream %q is unavailable: %v", u.Name, err)
	case isDown:
		return errorf(mcp.CodeUnavailable, "upstream %q is unavailable", u.Name)
	}
	u.warn("a request failed", err)
	if errors.Is(err, mcp.ErrNotDelivered) {
		return errorf(mcp.CodeUnavailable, "upstream %q is unavailable", u.Name)
	}
	return errorf(jsonrpc.CodeInternalError, "upstream %q failed, and the request may have run", u.Name)
}
