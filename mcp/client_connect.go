package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belay-mcp/belay/internal/jsoncodec"
	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/internal/streamable"
	"github.com/belay-mcp/belay/jsonrpc"
)

// ClientSessionOptions configure one call of [Client.Connect].
type ClientSessionOptions struct {
	// ProtocolVersion is the revision to ask for, in place of the latest. The server
	// may settle on another.
	ProtocolVersion string
}

// Connect opens a session over t, in the latest revision that the server speaks.
//
// The context bounds the handshake, and its values reach handlers; its end does not
// end the session. Connect returns as soon as it ends, whatever the server does, and
// cleans up in the background.
func (c *Client) Connect(ctx context.Context, t Transport, opts *ClientSessionOptions) (cs *ClientSession, err error) {
	cs = &ClientSession{client: c, transport: t, opened: time.Now(), version: orZero(opts).ProtocolVersion, done: make(chan struct{})}
	cs.life, cs.endLife = context.WithCancel(jsonrpc2.Detach(ctx))
	if err := cs.open(ctx); err != nil {
		cs.endLife()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if cs.life.Err() == nil {
		c.sessions = append(c.sessions, cs)
	}
	return cs, nil
}

// open makes a new link the session's. If it fails, that link is being closed.
func (cs *ClientSession) open(ctx context.Context) error {
	l, err := cs.dial(ctx)
	if err != nil {
		return err
	}
	probe := !l.setup.LegacyOnly && (cs.version == "" || looksModern(cs.version))
	init, err := l.handshake(ctx, probe)
	if err != nil && probe && l.setup.Restartable && l.conn.Closing() && ctx.Err() == nil {
		// Some old servers die of a request that they do not know.
		l.abandon()
		select {
		case <-l.conn.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
		if l, err = cs.dial(ctx); err != nil {
			return err
		}
		init, err = l.handshake(ctx, false)
	}
	if err == nil {
		err = l.establish(ctx, init)
	}
	if err != nil {
		l.abandon()
	}
	return err
}

func (cs *ClientSession) dial(ctx context.Context) (*clientLink, error) {
	o := &cs.client.opts
	l := &clientLink{cs: cs, setup: newSetup(o.Limits.forTransport(), o.Logger)}
	var err error
	if l.connection, err = connect(ctx, cs.transport, l.setup); err != nil {
		return nil, err
	}
	engine := engineOptions(o.Limits.forEngine(o.GracePeriod), l.setup)
	engine.SkipNoise = true
	l.conn = jsonrpc2.New(cs.life, l.connection, l, engine)
	if unwrapped, ok := l.connection.(*streamable.Client); ok {
		unwrapped.Attach(l.conn) // Nobody else wants to see its messages.
	}
	cs.link.Store(l)
	l.conn.Start(l.connection)
	return l, nil
}

// abandon begins to close a link, and waits for nothing. A child is signalled now,
// since the program may be about to exit.
func (l *clientLink) abandon() {
	if l.setup.Interrupt != nil {
		l.setup.Interrupt()
	}
	l.conn.Abandon()
}

// establish starts what runs for as long as the link does.
func (l *clientLink) establish(ctx context.Context, init *InitializeResult) error {
	cs, o := l.cs, &l.cs.client.opts
	cs.mu.Lock()
	cs.init = init
	cs.mu.Unlock()
	if err := l.restore(ctx); err != nil {
		return err
	}
	if o.KeepAlive > 0 && l.revision().has(methods[methodPing].in) {
		l.conn.KeepAlive(o.KeepAlive, o.KeepAliveFailureThreshold, func(ctx context.Context) error {
			_, err := cs.send(inBackground(ctx, l.conn), methodPing, (*PingParams)(nil))
			if errors.Is(err, ErrSessionMissing) {
				return nil // The server is there, and the transport ends the session for that cause.
			}
			return err
		})
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed || l.conn.Closing() {
		return fmt.Errorf("%w during the handshake", ErrConnectionClosed)
	}
	l.established = true
	if cs.mending != nil {
		close(cs.mending)
		cs.mending = nil
	}
	return nil
}

// A probeResult is what server/discover found out.
type probeResult struct {
	init   *InitializeResult // if the server is modern
	legacy string            // if it is not: the version to ask it for
	err    error
}

func (l *clientLink) handshake(ctx context.Context, probe bool) (*InitializeResult, error) {
	if !probe {
		return l.initialize(ctx, l.cs.legacyVersion())
	}
	var silence <-chan time.Time
	if wait := setting(l.cs.client.opts.DiscoverTimeout, 5*time.Second, 0); wait > 0 && !l.setup.Streamable {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		silence = timer.C
	}
	probing, stop := context.WithCancel(ctx)
	defer stop()
	probed := make(chan probeResult, 1)
	go func() { probed <- l.probe(probing) }()

	var found probeResult
	select {
	case found = <-probed:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-silence:
		// The server may be old, or only slow to start, so the probe stays open.
		init, err := l.initialize(ctx, l.cs.legacyVersion())
		if err == nil || codeOf(err) == 0 {
			return init, err
		}
		grace := time.NewTimer(time.Second)
		defer grace.Stop()
		select {
		case found = <-probed:
		case <-grace.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if found.init == nil {
			return nil, err
		}
	}
	if found.init == nil && found.err == nil {
		return l.initialize(ctx, found.legacy)
	}
	if found.err == nil {
		l.rev.Store(uint32(parseRevision(found.init.ProtocolVersion)))
	}
	return found.init, found.err
}

func (cs *ClientSession) legacyVersion() string {
	if cs.version == "" || looksModern(cs.version) {
		return latestLegacy.String()
	}
	return cs.version
}

// probe finds out whether the server is modern.
func (l *clientLink) probe(ctx context.Context) probeResult {
	version := cmp.Or(l.cs.version, latestRevision.String())
	for retried := false; ; retried = true {
		req := &DiscoverRequest{Session: l.cs, Params: &DiscoverParams{Meta: l.cs.requestMeta(version)}}
		res, err := resultAs[*DiscoverResult](l.cs.sendRequest(ctx, methodDiscover, req))
		var supported []string
		switch code := codeOf(err); {
		case err == nil:
			supported = res.SupportedVersions
		case code == CodeUnsupportedProtocolVersion:
			supported = supportedIn(err)
		case code == CodeHeaderMismatch || code == CodeMissingRequiredClientCapabilities || !mayBeLegacy(ctx, l, err):
			return probeResult{err: err}
		}
		switch best := revisionsNamed(supported).newest(); {
		case best.modern() && err == nil:
			return probeResult{init: initializeResultOf(res, best)}
		case best.modern() && !retried:
			version = best.String()
		case best != unknownRevision && !best.modern():
			return probeResult{legacy: best.String()}
		case len(supported) > 0 || codeOf(err) == CodeUnsupportedProtocolVersion:
			return probeResult{err: jsonrpc2.Tag(fmt.Errorf("no protocol version in common: the server has %q", supported), unsupportedVersion(version, supported))}
		default:
			return probeResult{legacy: latestLegacy.String()}
		}
	}
}

// mayBeLegacy reports whether a failed probe is worth following with initialize. It
// is not if the server could not be reached, or would not let the client in.
func mayBeLegacy(ctx context.Context, l *clientLink, err error) bool {
	if ctx.Err() != nil || l.conn.Closing() || codeOf(err) == CodeUnavailable {
		return false
	}
	if status, ok := errors.AsType[*HTTPError](err); ok {
		return status.StatusCode != http.StatusUnauthorized && status.StatusCode != http.StatusForbidden
	}
	return !errors.Is(err, ErrNotDelivered)
}

func supportedIn(err error) []string {
	var data UnsupportedProtocolVersionData
	if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || len(wire.Data) == 0 || jsoncodec.Unmarshal(wire.Data, &data) != nil {
		return nil
	}
	return data.Supported
}

func initializeResultOf(d *DiscoverResult, rev revision) *InitializeResult {
	init := &InitializeResult{
		Capabilities: cmp.Or(d.Capabilities, new(ServerCapabilities)),
		Instructions: d.Instructions, ProtocolVersion: rev.String(),
	}
	if convert(d.Meta[MetaKeyServerInfo], &init.ServerInfo) != nil {
		init.ServerInfo = nil // It is only for display.
	}
	return init
}

func (l *clientLink) initialize(ctx context.Context, version string) (*InitializeResult, error) {
	cs := l.cs
	l.rev.Store(uint32(parseRevision(version)))
	params := &InitializeParams{Capabilities: clonePtr(cs.client.caps), ClientInfo: cs.client.impl, ProtocolVersion: version}
	init, err := resultAs[*InitializeResult](cs.sendRequest(ctx, methodInitialize, &InitializeRequest{Session: cs, Params: params}))
	if err != nil {
		return nil, err
	}
	rev := parseRevision(init.ProtocolVersion)
	if rev == unknownRevision {
		return nil, fmt.Errorf("unsupported protocol version: %q", init.ProtocolVersion)
	}
	l.rev.Store(uint32(rev))
	cs.mu.Lock()
	cs.init = init // A handler may look as soon as the server hears that we are ready.
	cs.mu.Unlock()
	ready := &ClientRequest[*InitializedParams]{Session: cs, Params: new(InitializedParams)}
	if _, err := cs.sendRequest(ctx, notifyInitialized, ready); err != nil {
		return nil, err
	}
	return init, nil
}
