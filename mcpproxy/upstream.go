package mcpproxy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/mcp"
)

// An Upstream is a server behind a [Proxy].
type Upstream struct {
	// Name stands for the upstream in errors and logs. It is required, and unique.
	Name string
	// Transport reaches the upstream, and holds the credentials for it. It is
	// connected many times, and concurrently, as the HTTP and command transports can be.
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
	allow *regexp.Regexp // nil allows all
}

func newUpstream(u Upstream) (*upstream, error) {
	switch {
	case u.Name == "":
		return nil, errors.New("it has no Name")
	case u.Transport == nil:
		return nil, errors.New("it has no Transport")
	case u.ProtocolVersion != "" && !slices.Contains(mcp.SupportedProtocolVersions(), u.ProtocolVersion):
		return nil, fmt.Errorf("unsupported ProtocolVersion %q", u.ProtocolVersion)
	case u.Allow == nil:
		return &upstream{Upstream: u}, nil
	}
	patterns := make([]string, len(u.Allow))
	for i, pattern := range u.Allow {
		patterns[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	allow, err := regexp.Compile("^(?:" + strings.Join(patterns, "|") + ")$")
	if err != nil {
		return nil, fmt.Errorf("its Allow: %w", err)
	}
	return &upstream{Upstream: u, allow: allow}, nil
}
