package mcp

import (
	"cmp"
	"context"
	"maps"

	"github.com/belay-mcp/belay/internal/wire"
	"github.com/belay-mcp/belay/jsonrpc"
)

func (s *Server) initialize(ctx context.Context, req *ServerRequest[*InitializeParams]) (*InitializeResult, error) {
	ss := req.Session
	offered := ss.revisions & legacyRevisions
	if offered == 0 {
		return nil, unsupportedVersion(req.Params.ProtocolVersion, ss.revisions.names())
	}
	rev := parseRevision(req.Params.ProtocolVersion)
	if !offered.contains(rev) {
		rev = offered.newest()
	}
	ss.mu.Lock()
	again := ss.handshaken
	if !again {
		ss.handshaken, ss.rev = true, rev
		ss.state.InitializeParams, ss.state.NegotiatedProtocolVersion = req.Params, rev.String()
	}
	ss.mu.Unlock()
	if again {
		return nil, errorf(jsonrpc.CodeInternalError, `duplicate "initialize" received`)
	}
	if err := ss.rememberHandshake(ctx, req.Params, rev); err != nil {
		return nil, err
	}
	ss.keepAlive()
	return &InitializeResult{
		Capabilities: s.capabilities(), Instructions: s.opts.Instructions,
		ProtocolVersion: rev.String(), ServerInfo: s.impl,
	}, nil
}

func (s *Server) initialized(ctx context.Context, req *InitializedRequest) {
	ss := req.Session
	ss.mu.Lock()
	first := (ss.handshaken || ss.setup.Stateless) && ss.state.InitializedParams == nil
	if first {
		ss.state.InitializedParams = cmp.Or(req.Params, new(InitializedParams))
	}
	ss.mu.Unlock()
	if !first {
		return
	}
	if err := ss.remember(ctx, func(m *wire.Memory) { m.Initialized = true }); err != nil {
		ss.owner().Trouble(ctx, err)
	}
	if s.opts.InitializedHandler != nil {
		s.opts.InitializedHandler(ctx, req)
	}
}

func (s *Server) discover(ctx context.Context, req *ServerRequest[*DiscoverParams]) (*DiscoverResult, error) {
	res := &DiscoverResult{
		SupportedVersions: req.Session.revisions.names(),
		Capabilities:      s.capabilities(), Instructions: s.opts.Instructions,
	}
	res.Capabilities.Tasks = nil // The modern revision declares them as an extension.
	res.Cacheable = s.cacheHints(ctx, req, Cacheable{})
	return res, nil
}

func (*Server) ping(context.Context, *ServerRequest[*PingParams]) (*emptyResult, error) {
	return new(emptyResult), nil
}

func (s *Server) rootsChanged(ctx context.Context, req *RootsListChangedRequest) {
	if h := s.opts.RootsListChangedHandler; h != nil {
		h(ctx, req)
	}
}

func (s *Server) progress(ctx context.Context, req *ProgressNotificationServerRequest) {
	if h := s.opts.ProgressNotificationHandler; h != nil {
		h(ctx, req)
	}
}

// capabilities returns a copy of those that the server declares now.
func (s *Server) capabilities() *ServerCapabilities {
	o := &s.opts
	c := ServerCapabilities{Logging: new(LoggingCapabilities)}
	if o.Capabilities != nil {
		c = *o.Capabilities
		c.Experimental, c.Extensions, c.Tasks = maps.Clone(c.Experimental), maps.Clone(c.Extensions), maps.Clone(c.Tasks)
		c.Tools, c.Prompts, c.Resources = clonePtr(c.Tools), clonePtr(c.Prompts), clonePtr(c.Resources)
	}
	s.mu.RLock()
	tools, prompts := o.HasTools || s.tools.len() > 0, o.HasPrompts || s.prompts.len() > 0
	resources := o.HasResources || s.resources.len()+s.templates.len() > 0
	extended := s.extended
	s.mu.RUnlock()
	if tools && c.Tools == nil {
		c.Tools = &ToolCapabilities{ListChanged: true}
	}
	if prompts && c.Prompts == nil {
		c.Prompts = &PromptCapabilities{ListChanged: true}
	}
	if resources && c.Resources == nil {
		c.Resources = &ResourceCapabilities{ListChanged: true}
	}
	if resources && o.SubscribeHandler != nil {
		c.Resources.Subscribe = true
	}
	if o.CompletionHandler != nil && c.Completions == nil {
		c.Completions = new(CompletionCapabilities)
	}
	for _, f := range extended {
		f(&c)
	}
	return &c
}

func clonePtr[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// cacheHints completes the hints that a handler gave.
func (s *Server) cacheHints(ctx context.Context, req Request, c Cacheable) Cacheable {
	if s.opts.SetCacheable != nil {
		s.opts.SetCacheable(ctx, req, &c)
	}
	if s.opts.Filter != nil {
		c.CacheScope = "private"
	}
	return Cacheable{TTLMs: max(c.TTLMs, 0), CacheScope: cmp.Or(c.CacheScope, "public")}
}
