// Production is a server as one would deploy it: OAuth tokens, traces and metrics,
// limits, a debug page on a loopback port of its own, and a graceful stop.
//
//	go run ./examples/production -issuer https://login.example.com -url https://mcp.example.com/mcp
//
// It logs to stderr and writes its telemetry to stdout. TLS is left to a proxy in front.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/belay-mcp/belay/auth/verify"
)

type config struct {
	listen, debug string
	issuer, url   string
	maxConcurrent int
	perSecond     float64
	grace         time.Duration
}

func main() {
	var c config
	flags := flag.NewFlagSet("production", flag.ExitOnError)
	flags.StringVar(&c.listen, "listen", "127.0.0.1:8080", "`address` to serve MCP on")
	flags.StringVar(&c.debug, "debug", "127.0.0.1:6060", "loopback `address` of the debug page")
	flags.StringVar(&c.issuer, "issuer", "", "`URL` of the authorization server (required)")
	flags.StringVar(&c.url, "url", "http://127.0.0.1:8080/mcp", "the endpoint's public `URL`, which is the audience of its tokens")
	flags.IntVar(&c.maxConcurrent, "max-concurrent", 256, "most requests handled at once")
	flags.Float64Var(&c.perSecond, "per-second", 100, "most requests a second from one user")
	flags.DurationVar(&c.grace, "grace", 20*time.Second, "how long a stop lets calls in flight run")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := run(c, logger); err != nil {
		logger.Error("failed", "error", err)
		os.Exit(1)
	}
}

func run(c config, logger *slog.Logger) (err error) {
	signalled, restoreSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer restoreSignals()

	verifier, err := verify.JWT(&verify.JWTConfig{Issuer: c.issuer, Audience: c.url, Logger: logger})
	if err != nil {
		return fmt.Errorf("checking -issuer and -url: %w", err)
	}
	telemetry, err := newTelemetry(os.Stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, telemetry.close()) }()
	svc, err := newService(c, verifier, telemetry.options(), logger)
	if err != nil {
		return err
	}

	publicListener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return err
	}
	defer publicListener.Close()
	debugListener, err := listenOnLoopback(c.debug)
	if err != nil {
		return err
	}
	public, debug := newHTTPServer(svc, logger), newHTTPServer(svc.debug, logger)
	defer debug.Close() // The page stays up during the stop, to show what it is waiting for.
	failed := make(chan error, 2)
	go func() { failed <- public.Serve(publicListener) }()
	go func() { failed <- debug.Serve(debugListener) }()
	logger.Info("serving", "address", publicListener.Addr().String(), "debug", "http://"+debugListener.Addr().String())

	select {
	case err = <-failed:
	case <-signalled.Done():
	}
	restoreSignals() // A second signal ends the process at once.
	logger.Info("stopping", "grace", c.grace.String())
	return errors.Join(err, svc.stop(public, c.grace))
}

func listenOnLoopback(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("-debug: %w", err)
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("-debug %s is not a loopback address, and the page has no login", address)
	}
	return net.Listen("tcp", resolved.String())
}

// newHTTPServer sets no WriteTimeout, which would cut event streams short.
func newHTTPServer(h http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}
