package cli

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/internal/cli/console"
	"github.com/belay-mcp/belay/internal/hostconfig"
	"github.com/belay-mcp/belay/mcp"
)

// childPatience is how long a child gets to leave before each signal.
const childPatience = 2 * time.Second

// transportTo returns a transport that can be connected many times. It is streamable
// HTTP for a URL whose kind is not known. login may be nil; see [app.storedLogin].
func (a *app) transportTo(t *target, login auth.OAuthHandler) mcp.Transport {
	var transport mcp.Transport
	if t.URL == "" {
		cmd := t.command()
		if !a.quiet {
			relay := a.Err.Lines(t.Name + ": ")
			cmd.Stderr, a.relays = relay, append(a.relays, relay)
		}
		transport = &mcp.CommandTransport{Command: cmd, TerminateDuration: childPatience}
	} else {
		transport = a.httpTransportTo(t, login)
	}
	if a.trace {
		return &mcp.LoggingTransport{Transport: transport, Writer: a.Err}
	}
	return transport
}

func (a *app) httpTransportTo(t *target, login auth.OAuthHandler) mcp.Transport {
	var transport interface {
		mcp.Transport
		SetHeader(key, value string)
	}
	client := &http.Client{Transport: watchedHTTP{a}}
	if t.Transport == hostconfig.SSE {
		transport = &mcp.SSEClientTransport{Endpoint: t.URL, HTTPClient: client, OAuthHandler: login}
	} else {
		transport = &mcp.StreamableClientTransport{Endpoint: t.URL, HTTPClient: client, OAuthHandler: login}
	}
	for name := range t.header {
		transport.SetHeader(name, t.header.Get(name))
	}
	return transport
}

// watchedHTTP learns the tokens that requests carry, and traces HTTP under --trace.
type watchedHTTP struct{ *app }

func (w watchedHTTP) RoundTrip(req *http.Request) (*http.Response, error) {
	w.noteHeader("Authorization", req.Header.Get("Authorization"))
	if !w.trace {
		return http.DefaultTransport.RoundTrip(req)
	}
	shown := *req.URL
	query := shown.Query()
	for name := range query {
		query.Set(name, "redacted")
	}
	shown.User, shown.RawQuery = nil, query.Encode()
	w.Err.Printf("%s\n", console.Dim("> "+req.Method+" "+shown.String()+traceHeader(">", req.Header)))
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		w.Err.Printf("%s\n", console.Dim("< "+resp.Status+traceHeader("<", resp.Header)))
	}
	return resp, err
}

// plainHeaders are those whose values a trace shows. Any other may be a credential.
var plainHeaders = []string{
	"Accept", "Allow", "Cache-Control", "Connection", "Content-Length", "Content-Type", "Date", "Last-Event-Id",
	"Mcp-Method", "Mcp-Name", "Mcp-Protocol-Version", "Origin", "Retry-After", "Server", "User-Agent", "Vary",
	"Www-Authenticate", "X-Accel-Buffering", "X-Content-Type-Options",
}

func traceHeader(mark string, header http.Header) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := console.Redacted
		if slices.Contains(plainHeaders, http.CanonicalHeaderKey(name)) {
			value = strings.Join(header[name], ", ")
		}
		b.WriteString("\n" + mark + "   " + name + ": " + value)
	}
	return b.String()
}

// logger returns the log for the faults that the SDK has no caller to return to.
func (a *app) logger() *slog.Logger {
	level := slog.LevelWarn
	if a.quiet {
		level = slog.LevelError
	}
	return slog.New(slog.NewTextHandler(a.Err, &slog.HandlerOptions{Level: level}))
}
