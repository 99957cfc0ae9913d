package mcp_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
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
	network network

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
	r.server = mcp.NewServer(testImpl, &r.serverOpts)
	r.server.AddObserver(r.serverSide.observe)
	mcp.AddTool(r.server, &mcp.Tool{Name: "work"}, r.tool)
	r.client = mcp.NewClient(testImpl, &r.clientOpts)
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
	r.network.restore()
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
	r.network.sever()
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
	return textResult(text), nil, nil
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
	return onlySession(r.T, r.server)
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
