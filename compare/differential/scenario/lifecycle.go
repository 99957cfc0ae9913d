package scenario

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func callerTimeout(r *run, l link) {
	s := newServer(nil)
	addSlowTool(r, s, "slow", 3*time.Second)
	cs := l.connect(r, s, newClient(nil))
	r.step("timeout")
	r.returned(cs.CallTool(r.within(time.Second), &mcp.CallToolParams{Name: "slow"}))
	time.Sleep(10 * time.Second)
	r.step("next call")
	callTool(r, cs, "slow", nil)
	r.step("context already ended")
	r.returned(cs.CallTool(r.within(0), &mcp.CallToolParams{Name: "slow"}))
}

func cancelledRequests(r *run) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(levelLog{r, slog.DiscardHandler}))
	for _, version := range []string{legacy, modern} {
		r.step("cancelled " + version)
		s := newServer(nil)
		addTool(s, "stubborn", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			<-ctx.Done()
			r.see("handler", fields{"context": ctx.Err(), "cause": context.Cause(ctx)})
			return text("too late"), nil
		})
		p, _ := dial(r, s, version)
		p.exchange(request(version, "tools/call", `{"name":"stubborn"}`))
		p.exchange(cancelFirst)
		r.step("cancelled again " + version)
		p.exchange(cancelFirst)
	}
}

// levelLog writes down the level of each record.
type levelLog struct {
	r *run
	slog.Handler
}

func (levelLog) Enabled(context.Context, slog.Level) bool { return true }

func (l levelLog) Handle(_ context.Context, record slog.Record) error {
	l.r.see("default logger", record.Level)
	return nil
}

func closingSessions(r *run) {
	slowServer := func(d time.Duration) *mcp.Server {
		s := newServer(nil)
		addSlowTool(r, s, "slow", d)
		return s
	}
	for name, d := range map[string]time.Duration{"short": 2 * time.Second, "long": 30 * time.Second} {
		r.step("client closes during a " + name + " call")
		cs, ss := connectInMemory(r, slowServer(d), newClient(nil), legacy)
		go func() { r.see("server Wait", ss.Wait()) }()
		interrupt(r, cs, cs.Close)

		r.step("server closes during a " + name + " call")
		cs, ss = connectInMemory(r, slowServer(d), newClient(nil), legacy)
		go func() { r.see("server Wait", ss.Wait()) }()
		interrupt(r, cs, ss.Close)
	}
	for name, cause := range map[string]error{"ends": nil, "breaks": errPlain} {
		r.step("connect")
		p, cs := accept(r, newClient(nil), legacy)
		r.step("server's output " + name)
		interrupt(r, cs, func() error { return p.out.CloseWithError(cause) })

		r.step("server's input " + name)
		p, transport := newPeer(r)
		go func() { r.see("Run", slowServer(time.Second).Run(r.ctx, transport)) }()
		p.exchange(request(modern, "tools/call", `{"name":"slow"}`))
		check(p.out.CloseWithError(cause))
		time.Sleep(time.Minute)
		p.watch()
	}

	r.step("Run's context ends")
	_, transport := newPeer(r)
	r.done(newServer(nil).Run(r.within(time.Second), transport))

	r.step("server gone before Connect")
	p, transport := newPeer(r)
	time.AfterFunc(time.Second, func() { check(p.out.Close()) })
	_, err := newClient(nil).Connect(r.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: legacy})
	r.done(err)

	r.step("connect")
	p, cs := accept(r, newClient(nil), legacy)
	r.step("server stops reading")
	check(p.in.CloseWithError(io.ErrClosedPipe))
	callTool(r, cs, "slow", nil)
	callTool(r, cs, "slow", nil)
}

// interrupt runs end while a call is in flight, then uses the session again.
func interrupt(r *run, cs *mcp.ClientSession, end func() error) {
	go func() { r.see("call in flight", outcome(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "slow"}))) }()
	go func() { r.see("client Wait", cs.Wait()) }()
	settle()
	go func() {
		start := time.Now()
		err := end()
		r.see("ending", fields{"result": err, "took": time.Since(start).Round(time.Second).String()})
	}()
	time.Sleep(5 * time.Minute)
	r.see("later call", outcome(cs.ListPrompts(r.within(time.Minute), nil)))
	r.see("later notification", cs.NotifyProgress(r.ctx, &mcp.ProgressNotificationParams{ProgressToken: "a"}))
	r.see("client Close", cs.Close())
	settle()
}

func keepAlive(r *run) {
	for name, answer := range map[string]string{
		"answered": `"result":{}`, "unknown": `"error":{"code":-32601,"message":"no"}`, "failed": `"error":{"code":-32603,"message":"no"}`, "ignored": "",
	} {
		r.step("ping " + name)
		p, ss := dial(r, newServer(&mcp.ServerOptions{KeepAlive: 10 * time.Second}), legacy)
		ended := make(chan error, 1)
		go func() { ended <- ss.Wait() }()
		time.Sleep(11 * time.Second)
		if answer != "" {
			p.answer(answer)
		}
		time.Sleep(7 * time.Second)
		r.see("session ended", len(ended) > 0)
		check(p.out.Close())
	}
	r.step("modern client")
	p, _ := accept(r, newClient(&mcp.ClientOptions{KeepAlive: 10 * time.Second}), modern)
	time.Sleep(11 * time.Second)
	p.watch()
}

func limits(r *run) {
	r.step("calls at once")
	s := newServer(nil)
	addTool(s, "wait", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		time.Sleep(time.Second)
		return nil, nil
	})
	cs, _ := connectInMemory(r, s, newClient(nil), legacy)
	const calls = 2100
	results := make(chan error)
	for range calls {
		go func() {
			_, err := cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "wait"})
			results <- err
		}()
	}
	refused := 0
	for range calls {
		if <-results != nil {
			refused++
		}
	}
	r.see("some refused", refused > 0)

	r.step("deep nesting")
	p, _ := dial(r, s, legacy)
	p.exchange(request("", "ping", `{"a":`+strings.Repeat("[", 1001)+strings.Repeat("]", 1001)+`}`))
}
