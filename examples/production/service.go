package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpdebug"
	"github.com/belay-mcp/belay/oauthex"
	"github.com/belay-mcp/belay/otelmcp"
)

// A service is the MCP server and all that stands around it.
type service struct {
	handler  *mcp.StreamableHTTPHandler
	debug    *mcpdebug.Handler
	routes   *http.ServeMux
	logger   *slog.Logger
	stopping atomic.Bool
}

func newService(c config, verifier auth.TokenVerifier, telemetry *otelmcp.Options, logger *slog.Logger) (*service, error) {
	public, err := url.Parse(c.url)
	if err != nil || public.Host == "" || public.Path != "/mcp" {
		return nil, fmt.Errorf("-url %q does not have the form https://host/mcp", c.url)
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "reports", Version: "1.0.0"}, &mcp.ServerOptions{
		Logger: logger,
		Filter: visibleTo,
	})
	server.AddSessionObserver(mcp.SessionObserver{
		Closed: func(_ mcp.Session, lasted time.Duration, cause error) {
			logger.Info("session closed", "lasted", lasted, "cause", cause)
		},
	})
	addTools(server, c, logger)
	server.SetCallLimits(limits(c))
	otelmcp.InstrumentServer(server, telemetry)

	s := &service{debug: mcpdebug.NewHandler(server, nil), routes: http.NewServeMux(), logger: logger}
	s.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		AllRevisions:   true,
		AllowedHosts:   []string{public.Host},
		SessionTimeout: 30 * time.Minute,
		Logger:         logger,
	})

	const metadata = "/.well-known/oauth-protected-resource/mcp"
	requireToken := auth.RequireBearerToken(verifier, &auth.RequireBearerTokenOptions{
		ResourceMetadataURL: public.Scheme + "://" + public.Host + metadata,
		Scopes:              []string{scopeReports},
	})
	s.routes.Handle("/mcp", requireToken(s.handler))
	s.routes.Handle(metadata, auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:             c.url,
		AuthorizationServers: []string{c.issuer},
		ScopesSupported:      []string{scopeReports},
	}))
	s.routes.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if s.stopping.Load() {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		}
	})
	return s, nil
}

func limits(c config) mcp.CallLimits {
	return mcp.CallLimits{
		MaxConcurrent: c.maxConcurrent,
		PerSecond:     c.perSecond,
		Burst:         int(2 * c.perSecond),
		ToolTimeout:   5 * time.Second,
		ToolTimeouts:  map[string]time.Duration{"build_report": time.Minute},
	}
}

func (s *service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if s.stopping.Load() {
		// A connection that is closed while idle may just have been given a request,
		// and its client cannot tell whether that ran. This way it closes by agreement.
		w.Header().Set("Connection", "close")
	}
	s.routes.ServeHTTP(w, req)
}

const (
	// refusalTime is the least time for which a stopping server still refuses requests
	// in words. A client that is refused knows that it may try again.
	refusalTime = 250 * time.Millisecond
	// lastWordsTime is for the answers of the handlers whose grace has run out.
	lastWordsTime = 2 * time.Second
)

// stop refuses new requests, ends idle streams, and answers the calls in flight. It
// returns within grace, or refusalTime if that is longer, and lastWordsTime.
func (s *service) stop(public *http.Server, grace time.Duration) error {
	s.stopping.Store(true)
	refusing := time.After(refusalTime)
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := s.handler.Shutdown(ctx); err != nil {
		s.logger.Warn("interrupted the calls in flight", "cause", err)
	}
	<-refusing

	ctx, cancel = context.WithTimeout(context.Background(), lastWordsTime)
	defer cancel()
	if err := public.Shutdown(ctx); err != nil {
		s.logger.Warn("closing the connections that are left", "cause", err)
		return public.Close()
	}
	return nil
}
