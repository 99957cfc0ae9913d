package mcp_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
)

// A ftSite is an address at which one server process after another listens.
type ftSite struct {
	t       *testing.T
	opts    *mcp.StreamableHTTPOptions
	web     atomic.Pointer[memnet.Server]
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	server  *mcp.Server
	runs    atomic.Int32 // of the tool work, in all processes

	news, logs ftList[string]
	mended     ftList[error]
}

// boot replaces the server, and leaves the connections as they are.
func (site *ftSite) boot() {
	s := ftServer(ftSubscribable(mcp.ServerOptions{Logger: ftQuiet}))
	s.AddResource(&mcp.Resource{URI: "file:///a"}, ftRead)
	ftTool(s, "work", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
		site.runs.Add(1)
		if err := req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "working"}); err != nil {
			return "", err
		}
		time.Sleep(time.Second)
		return "done", nil
	})
	site.server = s
	site.handler.Store(ftHandler(site.t, s, site.opts))
}

func (site *ftSite) start() {
	site.boot()
	site.web.Store(ftServe(site.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { site.handler.Load().ServeHTTP(w, r) })))
}

func (site *ftSite) crash() { site.web.Load().Close() }

func (site *ftSite) stop() {
	ftOK(site.t, site.handler.Load().Shutdown(site.t.Context()))
	ftSettle()
	site.crash()
}

// ftEachSite runs f with a reconnecting client that has a subscription and a log level.
func ftEachSite(t *testing.T, policy mcp.ReconnectOptions, f func(*testing.T, *ftSite, *mcp.ClientSession)) {
	for _, l := range []ftLink{ftModernHTTP, ftLegacyHTTP} {
		ftRun(t, l.name, func(t *testing.T) {
			site := &ftSite{t: t, opts: l.http}
			site.start()
			network := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return site.web.Load().Dial(ctx) }}
			t.Cleanup(network.CloseIdleConnections)
			opts := ftListener(&site.news)
			opts.LoggingMessageHandler = func(_ context.Context, req *mcp.LoggingMessageRequest) { site.logs.add(req.Params.Data.(string)) }
			opts.Reconnect = new(policy)
			opts.Reconnect.ReconnectedHandler = func(_ *mcp.ClientSession, cause error) { site.mended.add(cause) }
			cs := ftConnect(t, mcp.NewClient(ftImpl, opts), &mcp.StreamableClientTransport{Endpoint: "http://localhost", HTTPClient: &http.Client{Transport: network}}, l.version)
			ftOK(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
			ftOK(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "info"}))
			f(t, site, cs)
		})
	}
}

func (site *ftSite) wantRestored(cs *mcp.ClientSession) {
	t := site.t
	t.Helper()
	time.Sleep(30 * time.Second)
	ftOK(t, site.server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
	site.server.RemoveTools("echo")
	ftSettle()
	ftEqual(t, site.news.all(), []string{"file:///a", "tools"})
	logged := len(site.logs.all())
	ftCall(t, cs, "work", "{}")
	ftEqual(t, len(site.logs.all()), logged+1)
	if mended := site.mended.all(); len(mended) == 0 || slices.Contains(mended, nil) {
		t.Errorf("the application was told %v, want the causes", mended)
	}
}

func TestFeatureReconnectRestoresAnIdleSession(t *testing.T) {
	for name, end := range map[string]func(*ftSite){"crash": (*ftSite).crash, "graceful stop": (*ftSite).stop} {
		for _, down := range []time.Duration{0, 3 * time.Second, 25 * time.Second} {
			t.Run(name+" for "+down.String(), func(t *testing.T) {
				ftEachSite(t, mcp.ReconnectOptions{}, func(_ *testing.T, site *ftSite, cs *mcp.ClientSession) {
					end(site)
					time.Sleep(down)
					site.start()
					site.wantRestored(cs)
				})
			})
		}
	}
}

func TestFeatureReconnectHoldsCallsWhileTheServerIsDown(t *testing.T) {
	ftEachSite(t, mcp.ReconnectOptions{}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		site.crash()
		ftSettle()
		time.AfterFunc(3*time.Second, site.start)
		ftOK(t, ftTry(t.Context(), cs, "work"))
		ftEqual(t, site.runs.Load(), 1)
	})
}

func TestFeatureReconnectRunsNoToolTwice(t *testing.T) {
	ftEachSite(t, mcp.ReconnectOptions{}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		failed := make(chan error)
		go func() { failed <- ftTry(t.Context(), cs, "work") }()
		ftSettle()
		site.crash()
		site.start()
		err := <-failed
		ftFails(t, err)
		ftEqual(t, errors.Is(err, mcp.ErrNotDelivered), false)
		ftEqual(t, site.runs.Load(), 1)
		site.wantRestored(cs)
	})
}

// One call finds the session gone, and so has not run. Another is running.
func TestFeatureReconnectTellsLostCallsApart(t *testing.T) {
	ftEachSite(t, mcp.ReconnectOptions{}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		running := make(chan error)
		go func() { running <- ftTry(t.Context(), cs, "work") }()
		ftSettle()
		site.boot()
		others := make(chan error)
		for range 8 {
			go func() { others <- ftTry(t.Context(), cs, "echo") }()
		}
		for range 8 {
			ftIs(t, <-others, nil)
		}
		ftEqual(t, errors.Is(<-running, mcp.ErrNotDelivered), false)
		ftEqual(t, site.runs.Load(), 1)
	})
}

func TestFeatureReconnectRepeatsWhatIsDeclaredSafe(t *testing.T) {
	safe := func(_ string, params mcp.Params) bool { return params.(*mcp.CallToolParams).Name == "work" }
	ftEachSite(t, mcp.ReconnectOptions{SafeToRetry: safe}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		done := make(chan error)
		go func() { done <- ftTry(t.Context(), cs, "work") }()
		ftSettle()
		site.crash()
		site.start()
		ftOK(t, <-done)
		ftEqual(t, site.runs.Load(), 2)
	})
}

func TestFeatureReconnectGivesUp(t *testing.T) {
	ftEachSite(t, mcp.ReconnectOptions{MaxAttempts: 3}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		site.crash()
		ftSettle()
		start := time.Now()
		ftIs(t, ftTry(t.Context(), cs, "work"), mcp.ErrNotDelivered)
		if took := time.Since(start); took < 200*time.Millisecond || took > time.Second {
			t.Errorf("three attempts took %v", took)
		}
	})
}

func TestFeatureReconnectEndsWithClose(t *testing.T) {
	ftEachSite(t, mcp.ReconnectOptions{MaxAttempts: -1}, func(t *testing.T, site *ftSite, cs *mcp.ClientSession) {
		site.crash()
		failed := make(chan error)
		go func() { failed <- ftTry(t.Context(), cs, "work") }()
		time.Sleep(time.Hour)
		start := time.Now()
		cs.Close()
		ftFails(t, <-failed)
		ftEqual(t, time.Since(start), 0)
	})
}

func TestFeatureReconnectAfterTheSessionExpires(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		transport := ftTransport(ftServe(t, ftHandler(t, ftServer(nil), &mcp.StreamableHTTPOptions{SessionTimeout: time.Minute})))
		transport.DisableStandaloneSSE = true
		var causes ftList[error]
		cs := ftConnect(t, mcp.NewClient(ftImpl, &mcp.ClientOptions{Reconnect: &mcp.ReconnectOptions{
			ReconnectedHandler: func(_ *mcp.ClientSession, cause error) { causes.add(cause) },
		}}), transport, "")
		first := cs.ID()
		time.Sleep(time.Hour)
		ftCall(t, cs, "echo", "{}")
		ftSettle()
		ftEqual(t, cs.ID() != first && cs.ID() != "", true)
		ftEqual(t, len(causes.all()), 1)
		ftIs(t, causes.all()[0], mcp.ErrSessionMissing)
	})
}

func TestFeatureReconnectRestartsADeadChild(t *testing.T) {
	for _, version := range []string{ftModern, ftLegacy} {
		t.Run(version, func(t *testing.T) {
			heard := make(chan string, 8)
			c := mcp.NewClient(ftImpl, &mcp.ClientOptions{
				Reconnect:              &mcp.ReconnectOptions{MinDelay: time.Millisecond},
				LoggingMessageHandler:  func(context.Context, *mcp.LoggingMessageRequest) { heard <- "log" },
				ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { heard <- "update" },
			})
			cs := ftConnect(t, c, &mcp.CommandTransport{Command: ftChild(t, "field-server")}, version)
			ftOK(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
			ftOK(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "info"}))
			pids := map[string]bool{}
			for range 3 {
				pids[ftText(ftCall(t, cs, "pid", "{}"))] = true
				for _, want := range []string{"log", "update"} {
					select {
					case got := <-heard:
						ftEqual(t, got, want)
					case <-time.After(20 * time.Second):
						t.Fatalf("no %s came", want)
					}
				}
				ftFails(t, ftTry(t.Context(), cs, "exit"), "exit status 3")
			}
			ftEqual(t, len(pids), 3)
		})
	}
}
