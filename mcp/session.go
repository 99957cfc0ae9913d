package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/internal/jsonscan"
	"github.com/belay-mcp/belay/internal/wire"
	"github.com/belay-mcp/belay/jsonrpc"
)

// A Session is a [*ClientSession] or a [*ServerSession].
type Session interface {
	// ID returns the id that the transport has for the session, or "".
	ID() string
	isSession()
}

func (*ClientSession) isSession() {}
func (*ServerSession) isSession() {}

// hooks are what a user has put in the way of a client's or server's messages.
// They may be added to while sessions run.
type hooks struct {
	mu                 sync.Mutex // for writers
	sending, receiving atomic.Pointer[MethodHandler]
	observers          atomic.Pointer[[]Observer]
	sessionObservers   atomic.Pointer[[]SessionObserver]
}

// handlerOr returns the chain in slot, or end if there is no middleware.
func handlerOr[H any](slot *atomic.Pointer[H], end H) H {
	if h := slot.Load(); h != nil {
		return *h
	}
	return end
}

// wrap puts middleware around the chain in slot, the first of it outermost.
func wrap[H any, M ~func(H) H](mu *sync.Mutex, slot *atomic.Pointer[H], end H, middleware []M) {
	mu.Lock()
	defer mu.Unlock()
	h := handlerOr(slot, end)
	for _, m := range slices.Backward(middleware) {
		h = m(h)
	}
	slot.Store(&h)
}

func (h *hooks) observe(observers []Observer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := slices.Concat(handlerOr(&h.observers, nil), observers)
	h.observers.Store(&all)
}

func (h *hooks) observeSessions(observers []SessionObserver) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := slices.Concat(handlerOr(&h.sessionObservers, nil), observers)
	h.sessionObservers.Store(&all)
}

func newSetup(limits wire.Limits, logger *slog.Logger) *wire.Setup {
	return &wire.Setup{Limits: limits, Trouble: func(err error) { logTrouble(context.Background(), logger, err) }}
}

// connect calls t.Connect, and returns when ctx ends even if that does not.
func connect(ctx context.Context, t Transport, setup *wire.Setup) (Connection, error) {
	if ctx.Done() == nil {
		return t.Connect(wire.WithSetup(ctx, setup))
	}
	type dialed struct {
		conn Connection
		err  error
	}
	done := make(chan dialed)
	go func() {
		conn, err := t.Connect(wire.WithSetup(ctx, setup))
		select {
		case done <- dialed{conn, err}:
		case <-ctx.Done():
			if err != nil {
				return
			}
			if setup.Interrupt != nil {
				setup.Interrupt()
			}
			_ = conn.Close() // Its caller has already been given an error.
		}
	}()
	select {
	case d := <-done:
		return d.conn, d.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// engineOptions adds what a transport has said about itself to opts.
func engineOptions(opts jsonrpc2.Options, setup *wire.Setup) *jsonrpc2.Options {
	opts.CloseTime = setup.CloseTime
	if !setup.WatchesStalls {
		opts.Stall = setup.Limits.Outbox.Stall
	}
	return &opts
}

// classify tells the engine what it needs to know of any message, on either side.
func classify(req *jsonrpc.Request) jsonrpc2.Traits {
	var t jsonrpc2.Traits
	switch extra := req.Extra.(type) {
	case *RequestExtra:
		if extra != nil && extra.stream != nil {
			t.Stream = extra.stream
		}
	case jsonrpc2.Stream:
		t.Stream = extra
	}
	if req.IsCall() {
		t.Opening, t.Tag = req.Method == methodInitialize, requestTag(req.Params)
	} else if req.Method == notifyProgress {
		t.Tag = progressTag(req.Params)
	}
	return t
}

// cancellation returns what req withdraws, if it is a well-formed cancellation.
func cancellation(req *jsonrpc.Request) (id jsonrpc.ID, reason string, ok bool) {
	if req.Method != notifyCancelled || req.IsCall() {
		return id, "", false
	}
	const longestReason = 1024
	reason, _ = jsonscan.Text(jsonscan.Field(req.Params, "reason"))
	id = idIn(req.Params, "requestId")
	return id, reason[:min(len(reason), longestReason)], id.IsValid()
}

// idIn returns the id at path in params, or the zero ID.
func idIn(params []byte, path ...string) jsonrpc.ID {
	value := jsonscan.Field(params, path...)
	if n, ok := jsonscan.Int(value); ok {
		id, _ := jsonrpc.MakeID(n) // An int64 is always an id.
		return id
	}
	if text, ok := jsonscan.Text(value); ok {
		id, _ := jsonrpc.MakeID(text) // So is a string.
		return id
	}
	return jsonrpc.ID{}
}

// notice returns the cancellation of an abandoned call, or nil if it has none.
func notice(call *jsonrpc.Request, cause error) *jsonrpc.Request {
	if methodNamed(call.Method).opening {
		return nil
	}
	params := jsonscan.AppendString([]byte(`{"reason":`), cause.Error())
	params = append(append(append(params, `,"requestId":`...), call.ID.String()...), '}')
	return &jsonrpc.Request{Method: notifyCancelled, Params: params}
}

// checkForm refuses a message that does not have the form of its method.
func checkForm(req *jsonrpc.Request, m *method, e *endpoint) error {
	switch isCall := e.newResult != nil; {
	case req.IsCall() && !isCall:
		return errorf(jsonrpc.CodeInvalidRequest, "invalid request: unexpected id for %q", req.Method)
	case !req.IsCall() && isCall:
		return errorf(jsonrpc.CodeInvalidRequest, "invalid request: missing id for %q", req.Method)
	case m.needsParams && isNull(req.Params):
		return errorf(jsonrpc.CodeInvalidRequest, `invalid request: missing required "params"`)
	}
	return nil
}

// refuse is the reply to a message that goes no further. A notification has nobody
// to tell, so it is logged.
func refuse(in *jsonrpc2.Incoming, owner jsonrpc2.Owner, err error) jsonrpc2.Reply {
	if req := in.Request(); !req.IsCall() {
		owner.Trouble(in, fmt.Errorf("notification %q: %w", req.Method, err))
	}
	return jsonrpc2.Reply{Err: err, Rejected: true}
}

// handlerError returns what goes on the wire for a handler's error. The original
// can still be found in it, for the outcome.
func handlerError(err error, rev revision) error {
	wire, direct := err.(*jsonrpc.Error) //nolint:errorlint // a wrapped one is treated differently
	missing, lacking := errors.AsType[*CapabilityError](err)
	switch code := codeOf(err); {
	case direct && (len(wire.Data) == 0 || jsonscan.Check(wire.Data, jsonscan.DefaultMaxDepth) == nil):
		return err
	case direct:
		wire = errorf(jsonrpc.CodeInternalError, "%s (with data that is not JSON)", wire.Message)
	case lacking && rev.modern():
		wire = errorWithData(CodeMissingRequiredClientCapabilities, err.Error(), MissingRequiredClientCapabilityData{missing.Required})
	case code == 0 || code == CodeUnavailable:
		// That some call of the handler's never ran does not mean that this one didn't.
		wire = errorf(jsonrpc.CodeInternalError, "%v", err)
	default:
		wire = errorf(code, "%v", err)
	}
	return jsonrpc2.Tag(wire, err)
}

// reply turns what a handler returned into its response.
func reply(in *jsonrpc2.Incoming, owner jsonrpc2.Owner, res Result, err error, m *method, rev revision, serverInfo []byte) jsonrpc2.Reply {
	if !in.Request().IsCall() {
		if err != nil {
			return refuse(in, owner, err)
		}
		return jsonrpc2.Reply{}
	}
	if err != nil {
		return jsonrpc2.Reply{Err: handlerError(err, rev)}
	}
	var r jsonrpc2.Reply
	if r.Result, err = encodeResult(res, m, rev, serverInfo); err != nil {
		owner.Trouble(in, fmt.Errorf("%s: %w", in.Request().Method, err))
		return jsonrpc2.Reply{Err: jsonrpc2.Tag(errorf(jsonrpc.CodeInternalError, "%v", err), err)}
	}
	if call, ok := res.(*CallToolResult); ok && call != nil && call.IsError {
		if r.Failure = call.err; r.Failure == nil {
			r.Failure = errToolFailed
		}
	}
	return r
}

var errToolFailed = errors.New("the tool reported an error")

// backgroundKey marks the context of a call that the SDK makes for its own ends.
type backgroundKey struct{}

func inBackground(ctx context.Context, conn *jsonrpc2.Conn) context.Context {
	return context.WithValue(ctx, backgroundKey{}, conn)
}

func newCall(ctx context.Context, conn *jsonrpc2.Conn, method string, params []byte) jsonrpc2.Call {
	return jsonrpc2.Call{
		Method: method, Params: params, Tag: requestTag(params),
		Background: method == methodListen || ctx.Value(backgroundKey{}) == conn,
	}
}

func newNotification(method string, params []byte) jsonrpc2.Notification {
	n := jsonrpc2.Notification{Method: method, Params: params}
	switch {
	case method == notifyProgress:
		n.Bound, n.Progress, n.Tag = true, true, progressTag(params)
	case method == notifyLog:
		n.Bound = true
	case method == notifyCancelled || jsonscan.Field(params, "_meta", MetaKeySubscriptionID) != nil:
		n.Bound, n.Progress = true, true // It is part of a listen stream.
	}
	return n
}

// callError words the failure of a call. The end of its context is returned bare.
func callError(ctx context.Context, method string, err error) error {
	if ended := ctx.Err(); ended != nil && errors.Is(err, ended) {
		return ended
	}
	return fmt.Errorf("calling %q: %w", method, err)
}
