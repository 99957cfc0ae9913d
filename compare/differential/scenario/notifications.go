package scenario

import (
	"context"
	"log/slog"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func logging(r *run, l link) {
	s := newServer(nil)
	addTool(s, "log", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for _, level := range []mcp.LoggingLevel{"debug", "warning"} {
			r.see("Log", req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Logger: "direct", Data: number{1}}))
		}
		handler := mcp.NewLoggingHandler(req.Session, &mcp.LoggingHandlerOptions{LoggerName: "slog"})
		logger := slog.New(handler).With("a", 1).WithGroup("g")
		for _, level := range []slog.Level{-8, 0, 3, 9, 30} {
			r.see("Enabled", handler.Enabled(ctx, level))
			logger.Log(ctx, level, "message", "b", 2)
		}
		limited := slog.New(mcp.NewLoggingHandler(req.Session, &mcp.LoggingHandlerOptions{MinInterval: time.Second}))
		limited.ErrorContext(ctx, "sent")
		limited.ErrorContext(ctx, "too soon")
		return text("logged"), nil
	})
	var logLate func() error
	addTool(s, "start", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		logLate = func() error {
			return req.Session.Log(context.WithoutCancel(ctx), &mcp.LoggingMessageParams{Level: "error", Data: "late"})
		}
		return text("started"), nil
	})
	cs := l.connect(r, s, newClient(&mcp.ClientOptions{LoggingMessageHandler: notice[*mcp.LoggingMessageParams](r, "handler")}))
	r.step("no level")
	callTool(r, cs, "log", nil)
	r.step("level in _meta")
	r.returned(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "log", Meta: mcp.Meta{mcp.MetaKeyLogLevel: "error"}}))
	r.step("set level")
	r.done(cs.SetLoggingLevel(r.ctx, &mcp.SetLoggingLevelParams{Level: "notice"}))
	r.step("level set")
	callTool(r, cs, "log", nil)
	if l.transport == "stdio" {
		r.step("start")
		r.returned(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "start", Meta: mcp.Meta{mcp.MetaKeyLogLevel: "error"}}))
		r.step("after the response")
		r.done(logLate())
	}
}

func progress(r *run, l link) {
	s := newServer(&mcp.ServerOptions{
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationServerRequest) {
			r.see("server handler", req.Params)
		},
	})
	addTool(s, "work", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		token := req.Params.GetProgressToken()
		r.see("token", typeOf(token))
		for i := range 2 {
			params := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(i), Total: 2, Message: "working"}
			r.see("NotifyProgress", req.Session.NotifyProgress(ctx, params))
		}
		return text("worked"), nil
	})
	cs := l.connect(r, s, newClient(&mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
			r.see("client handler", fields{"params": req.Params, "token": typeOf(req.Params.ProgressToken)})
		},
	}))
	for _, token := range []any{"token", 7} {
		r.step(typeOf(token) + " token")
		params := &mcp.CallToolParams{Name: "work"}
		params.SetProgressToken(token)
		r.returned(cs.CallTool(r.ctx, params))
	}
	r.step("from the client")
	r.done(cs.NotifyProgress(r.ctx, &mcp.ProgressNotificationParams{ProgressToken: "token", Progress: 1}))
}

func listChanges(r *run, l link) {
	s := fullServer(r)
	c := newClient(&mcp.ClientOptions{
		ToolListChangedHandler:     notice[*mcp.ToolListChangedParams](r, "tools changed"),
		PromptListChangedHandler:   notice[*mcp.PromptListChangedParams](r, "prompts changed"),
		ResourceListChangedHandler: notice[*mcp.ResourceListChangedParams](r, "resources changed"),
	})
	addTool(s, "notify", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, req.Session.NotifyToolListChanged(ctx, nil)
	})
	settle()
	cs := l.connect(r, s, c)
	change := func(step string, f func()) {
		r.step(step)
		f()
		settle()
	}
	change("burst", func() {
		for _, name := range []string{"a", "b", "c"} {
			addFixedTool(s, name, nil, nil)
			time.Sleep(4 * time.Millisecond)
		}
	})
	change("remove prompt", func() { s.RemovePrompts("explain") })
	change("remove resources", func() {
		s.RemoveResources("test:/fixed")
		s.RemoveResourceTemplates("test:/{a}")
	})
	change("remove nothing", func() { s.RemoveTools("unknown") })
	change("one session", func() { callTool(r, cs, "notify", nil) })
	change("add root", func() { c.AddRoots(&mcp.Root{URI: "file:///a"}) })
	change("remove no root", func() { c.RemoveRoots("file:///unknown") })
}

func subscriptions(r *run, l link) {
	s := fullServer(r)
	cs := l.connect(r, s, newClient(&mcp.ClientOptions{
		ResourceUpdatedHandler: notice[*mcp.ResourceUpdatedNotificationParams](r, "handler"),
	}))
	update := func(step, uri string) {
		r.step(step)
		r.done(s.ResourceUpdated(r.ctx, &mcp.ResourceUpdatedNotificationParams{URI: uri}))
	}
	for _, step := range []string{"subscribe", "subscribe again"} {
		r.step(step)
		r.done(cs.Subscribe(r.ctx, &mcp.SubscribeParams{URI: "test:/fixed"}))
	}
	update("update", "test:/fixed")
	update("update another", "test:/other")
	for _, step := range []string{"unsubscribe", "unsubscribe again"} {
		r.step(step)
		r.done(cs.Unsubscribe(r.ctx, &mcp.UnsubscribeParams{URI: "test:/fixed"}))
	}
	update("update too late", "test:/fixed")
	r.step("refused")
	r.done(cs.Subscribe(r.ctx, &mcp.SubscribeParams{URI: "test:/fail"}))
}
