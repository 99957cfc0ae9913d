package scenario

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/belay-mcp/belay/mcp"
)

func setupPanics(r *run) {
	r.try("server without implementation", func() { mcp.NewServer(nil, nil) })
	r.try("client without implementation", func() { mcp.NewClient(nil, nil) })
	for name, opts := range map[string]*mcp.ServerOptions{
		"negative page size": {PageSize: -1},
		"only subscribe":     {SubscribeHandler: func(context.Context, *mcp.SubscribeRequest) error { return nil }},
		"only unsubscribe":   {UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil }},
		"unknown version":    {SupportedProtocolVersions: []string{"1999-01-01"}},
	} {
		r.try(name, func() { newServer(opts) })
	}
	r.try("two sampling handlers", func() {
		newClient(&mcp.ClientOptions{
			CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
				return nil, errPlain
			},
			CreateMessageWithToolsHandler: func(context.Context, *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
				return nil, errPlain
			},
		})
	})

	s := newServer(nil)
	property := func(schema string) json.RawMessage {
		return json.RawMessage(`{"type":"object","properties":{"a":` + schema + `}}`)
	}
	for name, tool := range map[string]mcp.Tool{
		"no schema":     {Name: "t"},
		"string schema": {Name: "t", InputSchema: map[string]any{"type": "string"}},
		"no type":       {Name: "t", InputSchema: map[string]any{}},
		"unencodable":   {Name: "t", InputSchema: func() {}},
		"bad reference": {Name: "t", InputSchema: property(`{"$ref":"#/missing"}`)},
		"bad default":   {Name: "t", InputSchema: property(`{"type":"string","default":1}`)},
		"bad header":    {Name: "t", InputSchema: property(`{"type":"object","x-mcp-header":"A"}`)},
		"array output":  {Name: "t", InputSchema: anyObject, OutputSchema: map[string]any{"type": "array"}},
		"odd name":      {Name: "a b", InputSchema: anyObject},
		"no name":       {InputSchema: anyObject},
	} {
		r.try("raw tool with "+name, func() {
			s.AddTool(new(tool), func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, errPlain })
		})
		r.try("typed tool with "+name, func() { mcp.AddTool(s, new(tool), echo[any]) })
	}
	r.try("integer input", func() { mcp.AddTool(s, &mcp.Tool{Name: "t"}, echo[int]) })
	r.try("channel output", func() { mcp.AddTool(s, &mcp.Tool{Name: "t"}, returning[chan int](nil, nil, nil)) })
	for _, uri := range []string{"", "relative", ":bad", "test:{"} {
		r.try("resource "+uri, func() { s.AddResource(&mcp.Resource{URI: uri}, resourceHandler("r")) })
		r.try("template "+uri, func() { s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: uri}, resourceHandler("r")) })
	}
	r.try("form in a URL error", func() { r.see("error", mcp.URLElicitationRequiredError([]*mcp.ElicitParams{{}})) })
	r.try("bad progress token", func() { new(mcp.CallToolParams).SetProgressToken(1.5) })
	r.try("zero session", func() { r.see("id", new(mcp.ServerSession).ID()) })
}

// setupOwnership edits features after adding them.
func setupOwnership(r *run) {
	s := newServer(nil)
	typedTool, rawTool := &mcp.Tool{Name: "typed"}, &mcp.Tool{Name: "raw", InputSchema: anyObject}
	prompt, resource := &mcp.Prompt{Name: "p"}, &mcp.Resource{Name: "r", URI: "test:/r"}
	mcp.AddTool(s, typedTool, echo[number])
	s.AddTool(rawTool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, errPlain })
	s.AddPrompt(prompt, promptHandler)
	s.AddResource(resource, resourceHandler("r"))
	r.see("tool after AddTool", typedTool)

	p, _ := dial(r, s, legacy)
	for _, edit := range []string{"before the first list", "after it"} {
		r.step("edited " + edit)
		typedTool.Title, rawTool.Title, prompt.Title, resource.Title = edit, edit, edit, edit
		for _, method := range []string{"tools/list", "prompts/list", "resources/list"} {
			p.exchange(request(legacy, method, ""))
		}
	}
}

func inferCapabilities(r *run) {
	for name, opts := range map[string]*mcp.ServerOptions{
		"default":  nil,
		"none":     {Capabilities: &mcp.ServerCapabilities{}},
		"promised": {HasTools: true, HasPrompts: true, HasResources: true},
		"quiet":    {Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}},
		"extended": {Capabilities: &mcp.ServerCapabilities{
			Experimental: map[string]any{"a": map[string]any{}}, Extensions: map[string]any{"acme/b": map[string]any{}},
		}},
	} {
		r.step("server " + name)
		s := newServer(opts)
		p, _ := dial(r, s, "")
		p.exchange(initialize(legacy))
		p.exchange(initialized)
		addFixedTool(s, "t", nil, nil)
		p.watch()
		p, _ = dial(r, s, modern)
		p.exchange(request(modern, "server/discover", ""))
	}
	var oldStyle mcp.ClientCapabilities
	oldStyle.Roots.ListChanged = true //nolint:staticcheck // programs still set it
	for name, capabilities := range map[string]*mcp.ClientCapabilities{
		"default":     nil,
		"none":        {},
		"roots":       {RootsV2: &mcp.RootCapabilities{}},
		"roots field": &oldStyle,
		"declared":    {Sampling: &mcp.SamplingCapabilities{}, Elicitation: &mcp.ElicitationCapabilities{}},
		"extended":    {Extensions: map[string]any{"acme/b": map[string]any{}}},
	} {
		for _, version := range []string{legacy, modern} {
			r.step("client " + name + " " + version)
			c := newClient(&mcp.ClientOptions{Capabilities: capabilities})
			accept(r, c, version)
			_, ss := connectInMemory(r, newServer(nil), c, version)
			got := ss.InitializeParams().Capabilities
			r.see("server", fields{"capabilities": got, "RootsV2": got.RootsV2})
		}
	}
}

func useEventStore(r *run) {
	store := mcp.NewMemoryEventStore(nil)
	r.see("MaxBytes", store.MaxBytes())
	r.done(store.Open(r.ctx, "session", "stream"))
	for _, data := range []string{"one", "two", "three"} {
		r.done(store.Append(r.ctx, "session", "stream", []byte(data)))
	}
	iterate(r, "all", store.After(r.ctx, "session", "stream", -1))
	iterate(r, "rest", store.After(r.ctx, "session", "stream", 1))
	iterate(r, "past the end", store.After(r.ctx, "session", "stream", 9))
	iterate(r, "unknown stream", store.After(r.ctx, "session", "other", -1))
	store.SetMaxBytes(5)
	iterate(r, "purged", store.After(r.ctx, "session", "stream", -1))
	iterate(r, "kept", store.After(r.ctx, "session", "stream", 1))
	r.done(store.SessionClosed(r.ctx, "session"))
	iterate(r, "closed", store.After(r.ctx, "session", "stream", 1))
}

func logTransport(r *run) {
	p, transport := newPeer(r)
	must(newServer(nil).Connect(r.ctx, &mcp.LoggingTransport{Transport: transport, Writer: lineLog{r}}, nil))
	p.exchange(ping)
	r.done(p.out.Close())
}

type lineLog struct{ r *run }

func (l lineLog) Write(p []byte) (int, error) {
	l.r.see("log", strings.SplitAfter(string(p), "\n"))
	return len(p), nil
}
