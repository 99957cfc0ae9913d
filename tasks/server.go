package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/internal/option"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store"
)

// firstPoll is the interval that is suggested for a new task.
const firstPoll = 50 * time.Millisecond

// ServerOptions configure a [Server]. The zero value is ready to use.
type ServerOptions struct {
	// Store keeps the tasks. Nil means a [store.Memory], which ends with the process.
	Store store.Store
	// Collection is where in the store they are. Servers that share it run one another's
	// tasks, so they must have the same tools. Empty means "tasks".
	Collection string
	// TTL is how long after its creation a task is forgotten, and stopped if it still
	// runs. A client of 2025-11-25 may ask for less. Zero means 24 hours.
	TTL time.Duration
	// Lease is how long a worker may be silent before it is taken for dead. Zero means
	// 30 seconds.
	Lease time.Duration
	// PollInterval is the longest wait between polls that is suggested to clients. A
	// young task suggests less. Zero means two seconds.
	PollInterval time.Duration
	// MaxRunning is how many tasks may run in this process at once. Past it, new ones
	// are refused with [mcp.CodeUnavailable]. A task that has been cancelled counts until
	// its handler returns. Zero means 1,024, and a negative value no limit.
	MaxRunning int
	// MaxRunningPerOwner is the same for the tasks of one owner, and does not apply to
	// the empty name. Zero means 256, and a negative value no limit.
	MaxRunningPerOwner int
	// Owner names the caller of a request, who can see only the tasks created under
	// that name. Nil means the UserID of the request's token. Callers with the
	// empty name can use any such task whose id they know, and cannot list them.
	Owner func(mcp.Request) string
	// Logger gets the faults that have no caller to return to. Nil means [slog.Default].
	Logger *slog.Logger
}

// ToolOptions say when a tool's call becomes a task. With the zero value it always
// does, for a client that supports tasks.
type ToolOptions struct {
	// After lets a call run this long as a plain one first. It does not apply in
	// 2025-11-25, where the client decides.
	After time.Duration
	// Required refuses a client that does not use tasks, where it would otherwise get a
	// plain call.
	Required bool
	// Repeatable says that it is safe to run the handler again from its start, even
	// while an earlier run goes on. Then a task whose worker dies is run again, up to
	// twice, where it would otherwise fail.
	Repeatable bool
}

// A Server runs the tasks of one [mcp.Server]. It must be closed.
type Server struct {
	// Fixed by NewServer.
	mcp   *mcp.Server
	opts  ServerOptions
	table table
	// next is the receiving middleware that was there before ours.
	next         mcp.MethodHandler
	stopRecovery context.CancelFunc
	// goroutines counts recovery and the workers.
	goroutines sync.WaitGroup

	tools sync.Map // ToolOptions by name
	// lastFault is the second in which the store last failed a request.
	lastFault atomic.Int64

	mu      sync.Mutex
	workers map[string]*run // by their names in records
	// running and runningFor count handlers, which may outlast their workers.
	running    int
	runningFor map[string]int // by owner
	closed     bool
}

// NewServer adds tasks to server, and begins to look for those whose workers have
// died. Tools should be added straight after, since some may be run within a quarter
// of a lease. It panics if TTL, Lease or PollInterval is negative. opts may be nil.
//
// Receiving middleware that was added before surrounds each run of a task's handler.
// Any that is added later sees only the client's requests.
func NewServer(server *mcp.Server, opts *ServerOptions) *Server {
	s := &Server{mcp: server, opts: withDefaults(opts), workers: map[string]*run{}, runningFor: map[string]int{}}
	s.table = table{store: s.opts.Store, collection: s.opts.Collection, logger: s.opts.Logger, recheck: s.opts.PollInterval}

	server.DeclareCapabilities(func(caps *mcp.ServerCapabilities) {
		caps.AddExtension(extension, nil)
		caps.Tasks = map[string]any{"cancel": struct{}{}, "requests": map[string]any{"tools": map[string]any{"call": struct{}{}}}}
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		s.next = next
		return s.receive
	})
	server.AddSendingMiddleware(s.divert)
	server.AddToolMiddleware(s.guard)
	s.addMethods()

	ctx, cancel := context.WithCancel(context.Background())
	s.stopRecovery = cancel
	s.goroutines.Go(func() { s.keepRecovering(ctx) })
	return s
}

func withDefaults(given *ServerOptions) ServerOptions {
	o := *cmp.Or(given, new(ServerOptions))
	if o.TTL < 0 || o.Lease < 0 || o.PollInterval < 0 {
		panic("tasks: TTL, Lease and PollInterval cannot be negative")
	}
	o.Collection, o.Logger = cmp.Or(o.Collection, "tasks"), cmp.Or(o.Logger, slog.Default())
	o.TTL, o.MaxRunning = cmp.Or(o.TTL, 24*time.Hour), option.Count(o.MaxRunning, 1024)
	o.MaxRunningPerOwner = option.Count(o.MaxRunningPerOwner, 256)
	o.Lease = max(cmp.Or(o.Lease, 30*time.Second), 10*time.Millisecond)
	o.PollInterval = cmp.Or(o.PollInterval, 2*time.Second)
	if o.Store == nil {
		o.Store = new(store.Memory)
	}
	if o.Owner == nil {
		o.Owner = tokenUser
	}
	return o
}

func tokenUser(req mcp.Request) string {
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		return extra.TokenInfo.UserID
	}
	return ""
}

// Tool makes tasks of the calls of a tool, and returns the copy of t to add to the
// server. opts may be nil.
//
//	mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: "render"}, nil), render)
func (s *Server) Tool(t *mcp.Tool, opts *ToolOptions) *mcp.Tool {
	o := *cmp.Or(opts, new(ToolOptions))
	s.tools.Store(t.Name, o)
	marked := *t
	marked.Execution = &mcp.ToolExecution{TaskSupport: "optional"}
	if o.Required {
		marked.Execution.TaskSupport = "required"
	}
	return &marked
}

var errShutDown = errors.New("the server shut down")

// Shutdown refuses new tasks and lets those that run finish. If ctx ends first, it
// interrupts them as [Server.Close] does, and returns ctx's error without waiting for
// that; call Close before closing the store.
func (s *Server) Shutdown(ctx context.Context) error {
	s.refuseNew()
	drained := make(chan struct{})
	go func() {
		s.goroutines.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		s.interrupt()
		return ctx.Err()
	}
}

// Close refuses new tasks and ends the contexts of those that run. It gives their
// handlers a second to return, and records what became of each: a repeatable task is
// left for another process to run, and any other fails. Stored tasks can still be read.
// It may be called again, and concurrently. Faults of the store go to the Logger.
func (s *Server) Close() error {
	s.refuseNew()
	s.interrupt()
	s.goroutines.Wait()
	return nil
}

func (s *Server) refuseNew() {
	s.stopRecovery()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *Server) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.workers {
		r.stop(errShutDown)
	}
}

// errBusy says that this process takes no more tasks for now.
var errBusy = errors.New("no task can start")

// enlist counts r as a worker until dismiss, and against the limits until vacate.
func (s *Server) enlist(r *run, owner string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return fmt.Errorf("%w: %w", errBusy, errShutDown)
	case s.running >= s.opts.MaxRunning:
		return fmt.Errorf("%w: %d are running (tasks.ServerOptions.MaxRunning)", errBusy, s.running)
	case owner != "" && s.runningFor[owner] >= s.opts.MaxRunningPerOwner:
		return fmt.Errorf("%w: %d of yours are running (tasks.ServerOptions.MaxRunningPerOwner)", errBusy, s.runningFor[owner])
	}
	s.running++
	s.runningFor[owner]++
	s.workers[r.name] = r
	s.goroutines.Add(1)
	return nil
}

func (s *Server) dismiss(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.workers, r.name)
	s.goroutines.Done()
}

func (s *Server) vacate(owner string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if s.runningFor[owner]--; s.runningFor[owner] == 0 {
		delete(s.runningFor, owner)
	}
}

func (s *Server) hasWorker(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.workers[name] != nil
}

// receive is the receiving middleware.
func (s *Server) receive(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	switch req := req.(type) {
	case *mcp.CallToolRequest:
		return s.call(ctx, req)
	case *mcp.SubscriptionsListenRequest:
		return s.listen(ctx, req)
	case *taskRequest:
		// Its handler is behind the other middleware, and gets only the params.
		ctx = context.WithValue(ctx, requestKey{}, req)
	}
	res, err := s.next(ctx, method, req)
	if hello, ok := res.(*mcp.InitializeResult); ok && hello != nil && hello.Capabilities != nil {
		if tasks := hello.Capabilities.Tasks; tasks != nil && s.opts.Owner(req) != "" {
			tasks["list"] = struct{}{}
		}
	}
	return res, err
}
