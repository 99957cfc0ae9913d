package mcpproxy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/internal/stdio"
	"github.com/belay-mcp/belay/mcp"
)

// An Upstream is a server behind a [Proxy].
type Upstream struct {
	// Name stands for the upstream in errors and logs. It is required, and unique.
	Name string
	// Transport reaches the upstream, and holds the credentials for it. It is
	// connected many times, and concurrently. Of an [*mcp.CommandTransport], each
	// connection starts a copy of the command.
	Transport mcp.Transport
	// Prefix, such as "github_", goes before the names of its tools and prompts. The
	// URIs of resources stay as they are. Where two upstreams offer the same name or
	// URI, the first one has it.
	Prefix string
	// Allow, unless nil, is all that clients may see and use: names of tools and
	// prompts, without the prefix, and URIs of resources. A * stands for any text.
	Allow []string
	// ProtocolVersion, if set, is the revision to ask the upstream for.
	ProtocolVersion string
	// Shared has all clients use one connection, and so one process and one session.
	// Its log messages are then dropped, and in a legacy revision it cannot ask for
	// input, since neither says which client it is for.
	Shared bool
}

// An upstream is an Upstream in use.
type upstream struct {
	Upstream
	proxy *Proxy
	allow *regexp.Regexp // nil allows all
	slots chan struct{}  // has an element for each connection
	pool  pool
	// common is the line of the callers that have none of their own.
	common *line
}

func newUpstream(p *Proxy, u Upstream) (*upstream, error) {
	switch {
	case u.Name == "":
		return nil, errors.New("it has no Name")
	case u.Transport == nil:
		return nil, errors.New("it has no Transport")
	case u.ProtocolVersion != "" && !slices.Contains(mcp.SupportedProtocolVersions(), u.ProtocolVersion):
		return nil, fmt.Errorf("unsupported ProtocolVersion %q", u.ProtocolVersion)
	}
	up := &upstream{Upstream: u, proxy: p, slots: make(chan struct{}, p.opts.MaxConnections)}
	up.common = newLine(p.life, up, nil)
	if u.Allow == nil {
		return up, nil
	}
	patterns := make([]string, len(u.Allow))
	for i, pattern := range u.Allow {
		patterns[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	var err error
	if up.allow, err = regexp.Compile("^(?:" + strings.Join(patterns, "|") + ")$"); err != nil {
		return nil, fmt.Errorf("its Allow: %w", err)
	}
	return up, nil
}

func (u *upstream) allows(name string) bool {
	return u.allow == nil || name != "" && u.allow.MatchString(name) && !climbs(name)
}

// climbs reports whether a URI has a ".." segment, by which it could match a pattern
// and yet name something outside it.
func climbs(uri string) bool {
	return slices.Contains(strings.Split(plainPath.Replace(strings.ToLower(uri)), "/"), "..")
}

var plainPath = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", `\`, "/", "?", "/", "#", "/")

// localName returns what the upstream calls something that clients know as name,
// and whether they may use it.
func (u *upstream) localName(k listKind, name string) (string, bool) {
	ok := true
	if kinds[k].prefixed() {
		name, ok = strings.CutPrefix(name, u.Prefix)
	}
	return name, ok && u.allows(name)
}

// transport returns the transport for one more connection.
func (u *upstream) transport() mcp.Transport {
	t, ok := u.Transport.(*mcp.CommandTransport)
	if !ok || t.Command == nil {
		return u.Transport
	}
	fresh := *t
	fresh.Command = stdio.CloneCommand(t.Command)
	return &fresh
}

func (u *upstream) warn(what string, err error) {
	u.proxy.log.Warn("mcpproxy: "+what, "upstream", u.Name, "err", err)
}

// undelivered notes a notification that was not passed on. That is routine, since
// peers leave and need not keep a stream open.
func (u *upstream) undelivered(method string, err error) {
	if err != nil {
		u.proxy.log.Debug("mcpproxy: a notification was dropped", "upstream", u.Name, "method", method, "err", err)
	}
}
