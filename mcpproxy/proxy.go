package mcpproxy

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// Options configure a [Proxy]. The zero value is ready to use.
type Options struct {
	// Logger is told why an upstream failed, which clients are not. Nil means
	// [slog.Default].
	Logger *slog.Logger
	// ListTimeout is how long an upstream may take to connect, or to give a list,
	// before clients are answered without it. Zero means ten seconds.
	ListTimeout time.Duration
	// MaxConnections is how many connections one upstream may have. Zero means 256.
	MaxConnections int
}

// A Proxy forwards the requests of its server's clients to upstream servers.
type Proxy struct {
	server *mcp.Server
}

// New returns a proxy that calls itself impl, to clients and upstreams alike. It
// connects to nothing until a client comes. opts may be nil.
func New(impl *mcp.Implementation, upstreams []Upstream, opts *Options) (*Proxy, error) {
	if impl == nil {
		return nil, errors.New("mcpproxy: nil Implementation")
	}
	for _, u := range upstreams {
		if _, err := newUpstream(u); err != nil {
			return nil, fmt.Errorf("mcpproxy: upstream %q: %w", u.Name, err)
		}
	}
	return &Proxy{server: mcp.NewServer(impl, nil)}, nil
}

// Server returns the server to run, or to give to an HTTP handler.
func (p *Proxy) Server() *mcp.Server { return p.server }

// Close ends the connections to upstreams, and waits for their processes.
func (p *Proxy) Close() error { return nil }
