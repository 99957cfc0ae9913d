package mcp_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// A rig is a client and a server joined by one route, inside a synctest bubble.
// One is the caller and the other the callee, which runs work for each call.
//
// A test sets the options and work, and then calls start.
type rig struct {
	*testing.T
	route

	serverOpts mcp.ServerOptions
	clientOpts mcp.ClientOptions
	httpOpts   mcp.StreamableHTTPOptions
	maxMessage int // the largest that the client reads
	work       func(context.Context, workOrder) (string, error)
	// around wraps each Connection that a user can reach.
	around func(mcp.Connection) mcp.Connection
	// intercept may answer an HTTP request in the server's place.
	intercept func(http.ResponseWriter, *http.Request) bool

	server  *mcp.Server
	client  *mcp.Client
	cs      *mcp.ClientSession
	web     *memnet.Server
	handler interface{ Shutdown(context.Context) error } // nil unless the SDK's
	link    linkControl

	serverSide, clientSide witness
	caller, callee         *witness
}

// A workOrder is one call, as its handler sees it.
type workOrder struct {
	text     string
	progress func(context.Context, float64) error
	session  eitherSession
}

// eitherSession is what client and server sessions have in common.
type eitherSession interface {
	Close() error
	Shutdown(context.Context) error
	Wait() error
	InFlight() []mcp.RequestStatus
	Ping(context.Context, *mcp.PingParams) error
	Notify(context.Context, string, mcp.Params) error
}

// onRoutes runs test on each route that keep accepts.
func onRoutes(t *testing.T, keep func(route) bool, test func(*rig)) {
	t.Helper()
	routes := slices.DeleteFunc(allRoutes(), func(rt route) bool { return !keep(rt) })
	if len(routes) == 0 {
		t.Fatal("no route was chosen")
	}
	for _, rt := range routes {
		t.Run(rt.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newRig(t, rt)) })
		})
	}
}

func newRig(t *testing.T, rt route) *rig {
	r := &rig{T: t, route: rt}
	r.caller, r.callee = &r.clientSide, &r.serverSide
	if rt.reverse {
		r.caller, r.callee = r.callee, r.caller
	}
	r.serverOpts.Logger = slog.New(&r.serverSide)
	r.clientOpts.Logger = slog.New(&r.clientSide)
	r.clientOpts.CreateMessageHandler = r.sample
	r.work = func(_ context.Context, o workOrder) (string, error) { return o.text, nil }
	return r
}

// build makes the server and the client.
func (r *rig) build() {
	r.server = mcp.NewServer(&mcp.Implementation{Name: "server", Version: "1"}, &r.serverOpts)
	r.server.AddObserver(r.serverSide.observe)
	mcp.AddTool(r.server, &mcp.Tool{Name: "work"}, r.tool)
	r.client = mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1"}, &r.clientOpts)
	r.client.AddObserver(r.clientSide.observe)
}

func (r *rig) start() {
	r.Helper()
	if r.server == nil {
		r.build()
	}
	r.Cleanup(r.stop)
	var err error
	r.cs, err = r.client.Connect(context.Background(), r.serve(), &mcp.ClientSessionOptions{ProtocolVersion: r.version})
	if err != nil {
		r.Fatalf("Connect: %v", err)
	}
	if got := r.cs.InitializeResult().ProtocolVersion; got != r.version {
		r.Fatalf("the session speaks %s, want %s", got, r.version)
	}
	synctest.Wait()
}

// stop ends everything. The bubble then fails the test if a goroutine is left.
func (r *rig) stop() {
	r.link.restore()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if r.cs != nil {
		_ = r.cs.Shutdown(ctx) // Tests of closing check its result themselves.
	}
	_ = r.server.Shutdown(ctx)
	time.Sleep(time.Minute)
	if r.web != nil {
		r.web.Close()
	}
	r.link.sever()
	time.Sleep(time.Hour)
	r.serverSide.checkReportedOnce(r.T)
	r.clientSide.checkReportedOnce(r.T)
	if r.cs != nil && len(r.cs.InFlight()) > 0 {
		r.Errorf("still in flight: %+v", r.cs.InFlight())
	}
	for ss := range r.server.Sessions() {
		r.Errorf("a session is left, with %+v in flight", ss.InFlight())
	}
}

type workArgs struct {
	Text string `json:"text"`
}

func (r *rig) tool(ctx context.Context, req *mcp.CallToolRequest, args workArgs) (*mcp.CallToolResult, any, error) {
	text, err := r.work(ctx, workOrder{args.Text, progressTo(req.Session.NotifyProgress, req.Params.GetProgressToken()), req.Session})
	if err != nil {
		return nil, nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
}

func (r *rig) sample(ctx context.Context, req *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	text, err := r.work(ctx, workOrder{req.Params.SystemPrompt, progressTo(req.Session.NotifyProgress, req.Params.GetProgressToken()), req.Session})
	if err != nil {
		return nil, err
	}
	return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: text}}, nil
}

func progressTo(notify func(context.Context, *mcp.ProgressNotificationParams) error, token any) func(context.Context, float64) error {
	return func(ctx context.Context, n float64) error {
		return notify(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: n})
	}
}

// method is that of the rig's calls.
func (r *rig) method() string {
	if r.reverse {
		return "sampling/createMessage"
	}
	return "tools/call"
}

// ss returns the server's one session.
func (r *rig) ss() *mcp.ServerSession {
	r.Helper()
	all := slices.Collect(r.server.Sessions())
	if len(all) != 1 {
		r.Fatalf("the server has %d sessions, want 1", len(all))
	}
	return all[0]
}

func (r *rig) callerSession() eitherSession {
	if r.reverse {
		return r.ss()
	}
	return r.cs
}

func (r *rig) calleeSession() eitherSession {
	if r.reverse {
		return r.cs
	}
	return r.ss()
}

// onProgress has the caller pass each report of progress to f.
func (r *rig) onProgress(f func(context.Context, float64)) {
	r.clientOpts.ProgressNotificationHandler = func(ctx context.Context, req *mcp.ProgressNotificationClientRequest) {
		f(ctx, req.Params.Progress)
	}
	r.serverOpts.ProgressNotificationHandler = func(ctx context.Context, req *mcp.ProgressNotificationServerRequest) {
		f(ctx, req.Params.Progress)
	}
}

// onReceipt puts middleware before the callee's handlers.
func (r *rig) onReceipt(m mcp.Middleware) {
	if r.reverse {
		r.client.AddReceivingMiddleware(m)
	} else {
		r.server.AddReceivingMiddleware(m)
	}
}

// A pendingCall is a call that runs in the background.
type pendingCall struct {
	done chan struct{}
	text string
	err  error
	took time.Duration
}

// begin starts a call, and returns when it has got as far as it can for now.
func (r *rig) begin(ctx context.Context, text string) *pendingCall {
	p, start, session := &pendingCall{done: make(chan struct{})}, time.Now(), r.callerSession()
	go func() {
		defer close(p.done)
		p.text, p.err = orderWork(ctx, session, text)
		p.took = time.Since(start)
	}()
	synctest.Wait()
	return p
}

func (r *rig) call(ctx context.Context, text string) *pendingCall { return r.begin(ctx, text).wait() }

func (p *pendingCall) wait() *pendingCall {
	<-p.done
	synctest.Wait()
	return p
}

// orderWork makes one call. A tool's IsError result becomes an error.
func orderWork(ctx context.Context, session eitherSession, text string) (string, error) {
	meta := mcp.Meta{"progressToken": text[:min(len(text), 20)] + "-token"}
	if ss, ok := session.(*mcp.ServerSession); ok {
		res, err := ss.CreateMessage(ctx, &mcp.CreateMessageParams{Meta: meta, SystemPrompt: text, MaxTokens: 1})
		if err != nil {
			return "", err
		}
		return res.Content.(*mcp.TextContent).Text, nil
	}
	res, err := session.(*mcp.ClientSession).CallTool(ctx, &mcp.CallToolParams{Meta: meta, Name: "work", Arguments: workArgs{text}})
	if err != nil {
		return "", err
	}
	if text = res.Content[0].(*mcp.TextContent).Text; res.IsError {
		return "", errors.New(text)
	}
	return text, nil
}

// within returns a context that ends after d.
func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	r.Cleanup(cancel)
	return ctx
}

// withdraw sends the cancellation of the latest call and leaves its caller waiting,
// so that a response would still be seen.
func (r *rig) withdraw(reason string) {
	r.Helper()
	calls := r.callee.received(r.method())
	r.cancelID(calls[len(calls)-1].ID, reason)
}

func (r *rig) cancelID(id jsonrpc.ID, reason string) {
	r.Helper()
	params := &mcp.CancelledParams{RequestID: id.Raw(), Reason: reason}
	if err := r.callerSession().Notify(context.Background(), "notifications/cancelled", params); err != nil {
		r.Fatalf("sending a cancellation: %v", err)
	}
	synctest.Wait()
}

func (r *rig) wantAnswer(p *pendingCall, text string, took time.Duration) {
	r.Helper()
	if p.wait(); p.err != nil || p.text != text || p.took != took {
		r.Errorf("the call returned %.40q, %v after %v; want %.40q after %v", p.text, p.err, p.took, text, took)
	}
}

func (r *rig) wantError(p *pendingCall, target error, took time.Duration) {
	r.Helper()
	if p.wait(); !errors.Is(p.err, target) || p.took != took {
		r.Errorf("the call returned %.40q, %v after %v; want the error %q after %v", p.text, p.err, p.took, target, took)
	}
}

func (r *rig) wantCode(p *pendingCall, code int64) {
	r.Helper()
	if wire, ok := errors.AsType[*jsonrpc.Error](p.wait().err); !ok || wire.Code != code {
		r.Errorf("the call returned %.40q, %v; want the code %d", p.text, p.err, code)
	}
}

// wantOutcomes checks the kinds that w was told of for the rig's calls, in order.
func (r *rig) wantOutcomes(w *witness, kinds ...mcp.OutcomeKind) []mcp.Outcome {
	r.Helper()
	synctest.Wait()
	got := w.outcomesOf(r.method())
	if !slices.EqualFunc(got, kinds, func(o mcp.Outcome, k mcp.OutcomeKind) bool { return o.Kind == k }) {
		r.Fatalf("the outcomes are %+v, want %v", got, kinds)
	}
	return got
}

func (r *rig) wantNoLogs() {
	r.Helper()
	synctest.Wait()
	if logs := slices.Concat(r.serverSide.logged(), r.clientSide.logged()); len(logs) > 0 {
		r.Errorf("unexpected logs: %v", logs)
	}
}

// wantTook runs f, which must return nil after exactly d.
func (r *rig) wantTook(d time.Duration, f func() error) {
	r.Helper()
	start := time.Now()
	if err := f(); err != nil || time.Since(start) != d {
		r.Errorf("it returned %v after %v, want nil after %v", err, time.Since(start), d)
	}
}

// workFor is work that takes d and pays no heed to its context.
func workFor(d time.Duration) func(context.Context, workOrder) (string, error) {
	return func(_ context.Context, o workOrder) (string, error) {
		time.Sleep(d)
		return o.text, nil
	}
}

// workUntilEnded is work that returns its context's error.
func workUntilEnded(ctx context.Context, _ workOrder) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

// A journal is a list that goroutines add to.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}
