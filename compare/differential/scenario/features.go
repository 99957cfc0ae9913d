package scenario

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func icons() []mcp.Icon {
	return []mcp.Icon{{Source: "https://example.com/i.png", MIMEType: "image/png", Sizes: []string{"8x8"}, Theme: mcp.IconThemeDark}}
}

func session(r *run, l link) {
	about := &mcp.Implementation{Name: "n", Version: "1", Title: "T", Description: "D", WebsiteURL: "https://example.com", Icons: icons()}
	s := mcp.NewServer(about, &mcp.ServerOptions{
		Instructions:       "Use the tools.",
		InitializedHandler: func(context.Context, *mcp.InitializedRequest) { r.see("initialized handler", true) },
	})
	addTool(s, "who", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		r.see("handler", fields{
			"version": req.ProtocolVersion(), "client": req.ClientInfo(), "capabilities": req.ClientCapabilities(),
			"initialize": req.Session.InitializeParams(), "session": req.Session.ID(), "id": typeOf(req.ID.Raw()),
			"extra": req.Extra != nil, "header": req.Extra != nil && req.Extra.Header != nil,
			"listed": slices.Contains(slices.Collect(s.Sessions()), req.Session),
		})
		return text("you"), nil
	})
	cs := l.connect(r, s, mcp.NewClient(about, nil))
	r.see("caller", fields{"result": cs.InitializeResult(), "session": cs.ID()})
	r.step("who")
	callTool(r, cs, "who", nil)
	r.step("discover")
	r.returned(cs.Discover(r.ctx, nil))
	r.step("ping")
	r.done(cs.Ping(r.ctx, nil))
	r.step("close")
	r.done(cs.Close())
	r.done(cs.Wait())
	r.see("sessions", len(slices.Collect(s.Sessions())))
	r.step("call after close")
	callTool(r, cs, "who", nil)
}

func tools(r *run, l link) {
	s := newServer(nil)
	mcp.AddTool(s, &mcp.Tool{
		Name: "echo", Title: "Echo", Description: "Echoes.", Icons: icons(), Meta: mcp.Meta{"k": 1},
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
	}, echo[number])
	annotations := &mcp.Annotations{Audience: []mcp.Role{"user"}, Priority: 0.5, LastModified: "2025-01-01T00:00:00Z"}
	contents := map[string]mcp.Content{
		"text":     &mcp.TextContent{Text: "<a>", Annotations: annotations, Meta: mcp.Meta{"k": 1}},
		"image":    &mcp.ImageContent{Data: []byte{1}, MIMEType: "image/png"},
		"audio":    &mcp.AudioContent{Data: []byte{2}, MIMEType: "audio/wav"},
		"link":     &mcp.ResourceLink{URI: "test:/a", Name: "a", Size: new(int64(3))},
		"embedded": &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test:/a", Text: "a"}},
	}
	for name, content := range contents {
		addFixedTool(s, name, &mcp.CallToolResult{Content: []mcp.Content{content}}, nil)
	}
	addFixedTool(s, "plain error", nil, errPlain)
	addFixedTool(s, "coded error", nil, errCoded)
	s.AddTool(&mcp.Tool{
		Name:        "header",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`),
	}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		r.see("handler", req.Params)
		return &mcp.CallToolResult{Meta: mcp.Meta{"mine": true}}, nil
	})

	cs := l.connect(r, s, newClient(nil))
	r.step("list")
	list := must(cs.ListTools(r.ctx, nil))
	r.see("schema type", typeOf(list.Tools[0].InputSchema))
	r.returned(list, nil)
	for _, name := range []string{"text", "image", "audio", "link", "embedded", "plain error", "coded error", "unknown"} {
		r.step(name)
		callTool(r, cs, name, nil)
	}
	r.step("typed")
	callTool(r, cs, "echo", number{1})
	r.step("invalid")
	callTool(r, cs, "echo", map[string]any{"n": "1"})
	r.step("header")
	params := &mcp.CallToolParams{Name: "header", Arguments: map[string]any{"region": "süd"}, Meta: mcp.Meta{"mine": 1}}
	r.returned(cs.CallTool(r.ctx, params))
	r.see("params afterwards", params)
}

func prompts(r *run, l link) {
	cs := l.connect(r, fullServer(r), newClient(nil))
	r.step("list")
	r.returned(cs.ListPrompts(r.ctx, nil))
	for _, topic := range []string{"go", "", "nil", "empty", "fail"} {
		r.step("get " + topic)
		r.returned(cs.GetPrompt(r.ctx, &mcp.GetPromptParams{Name: "explain", Arguments: map[string]string{"topic": topic}}))
	}
	for _, name := range []string{"explain", "unknown"} {
		r.step("bare " + name)
		r.returned(cs.GetPrompt(r.ctx, &mcp.GetPromptParams{Name: name}))
	}
	for _, value := range []string{"g", "", "nil"} {
		r.step("complete " + value)
		r.returned(cs.Complete(r.ctx, &mcp.CompleteParams{
			Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "explain"},
			Argument: mcp.CompleteParamsArgument{Name: "topic", Value: value},
			Context:  &mcp.CompleteContext{Arguments: map[string]string{"a": "b"}},
		}))
	}
}

func resources(r *run, l link) {
	cs := l.connect(r, fullServer(r), newClient(nil))
	r.step("list")
	r.returned(cs.ListResources(r.ctx, nil))
	r.step("templates")
	r.returned(cs.ListResourceTemplates(r.ctx, nil))
	for _, uri := range []string{
		"test:/fixed", "test:/matched", "test:/nil", "test:/unset", "test:/empty", "test:/fail", "test:/missing", "other:/é",
	} {
		r.step("read " + uri)
		r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: uri}))
	}
}

func pages(r *run, l link) {
	s := newServer(&mcp.ServerOptions{PageSize: 2})
	for _, name := range []string{"d", "b", "a", "c", "b"} {
		addFixedTool(s, name, nil, nil)
		s.AddPrompt(&mcp.Prompt{Name: name}, promptHandler)
		s.AddResource(&mcp.Resource{Name: name, URI: "test:/" + name}, resourceHandler(name))
		s.AddResourceTemplate(&mcp.ResourceTemplate{Name: name, URITemplate: "test:/" + name + "/{x}"}, resourceHandler(name))
	}
	cs := l.connect(r, s, newClient(nil))
	iterate(r, "tools", cs.Tools(r.ctx, nil))
	iterate(r, "prompts", cs.Prompts(r.ctx, nil))
	iterate(r, "resources", cs.Resources(r.ctx, nil))
	iterate(r, "templates", cs.ResourceTemplates(r.ctx, nil))
	iterate(r, "bad cursor", cs.Tools(r.ctx, &mcp.ListToolsParams{Cursor: "!"}))

	r.step("first page")
	params := &mcp.ListToolsParams{Cursor: must(cs.ListTools(r.ctx, nil)).NextCursor}
	settle()
	s.RemoveTools("b", "c", "unknown")
	iterate(r, "after removal", cs.Tools(r.ctx, params))
}

func iterate[V any](r *run, step string, all iter.Seq2[V, error]) {
	r.step(step)
	for v, err := range all {
		r.returned(v, err)
	}
}

func cache(r *run, l link) {
	const privateURI = "test:/private"
	s := newServer(&mcp.ServerOptions{SetCacheable: func(_ context.Context, req mcp.Request, c *mcp.Cacheable) {
		r.see("SetCacheable", fields{"params": typeOf(req.GetParams()), "given": c})
		c.TTLMs, c.CacheScope = 10_000, "public"
		if read, ok := req.GetParams().(*mcp.ReadResourceParams); ok && read.URI == privateURI {
			c.CacheScope = "private"
		}
	}})
	addFixedTool(s, "a", nil, nil)
	s.AddResource(&mcp.Resource{Name: "a", URI: "test:/a"}, resourceHandler("a"))
	s.AddResource(&mcp.Resource{Name: "private", URI: privateURI}, resourceHandler("private"))
	cs := l.connect(r, s, newClient(&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}}))
	fetch := func(step string) {
		r.step(step)
		r.returned(cs.ListTools(r.ctx, nil))
		r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: "test:/a"}))
	}
	fetch("first")
	fetch("fresh")
	addFixedTool(s, "b", nil, nil)
	settle()
	fetch("changed")
	time.Sleep(11 * time.Second)
	fetch("expired")
	for _, step := range []string{"private", "private again"} {
		r.step(step)
		r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: privateURI}))
	}
	r.step("other _meta")
	r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: "test:/a", Meta: mcp.Meta{"com.example/user": "b"}}))
}

func cacheScopeWithToken(r *run, version string) {
	s := newServer(&mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 10_000 }})
	s.AddResource(&mcp.Resource{Name: "a", URI: "test:/a"}, resourceHandler("a"))
	handler := mcp.NewStreamableHTTPHandler(always(s), &mcp.StreamableHTTPOptions{Stateless: true})
	site := newSite(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.Header.Set("Authorization", "Bearer a")
		handler.ServeHTTP(w, req)
	}))
	transport := &mcp.StreamableClientTransport{Endpoint: siteURL, HTTPClient: site.client}
	cs := must(newClient(nil).Connect(r.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.closeLater(cs)
	r.step("read")
	r.returned(cs.ReadResource(r.ctx, &mcp.ReadResourceParams{URI: "test:/a"}))
}

type searchParams struct {
	mcp.ParamsBase
	Query string `json:"query"`
}

type searchResult struct {
	mcp.ResultBase
	Hits []string `json:"hits"`
}

func customMethods(r *run, l link) {
	search := func(_ context.Context, _ *mcp.ServerSession, p *searchParams) (*searchResult, error) {
		r.see("handler", p)
		if p != nil && p.Query == "fail" {
			return nil, errCoded
		}
		return &searchResult{Hits: []string{"hit"}}, nil
	}
	s, c := newServer(nil), newClient(nil)
	r.done(mcp.AddReceivingCustomMethod(s, "acme/search", search))
	r.done(mcp.AddReceivingCustomMethod(s, "tools/list", search))
	for _, method := range []string{"acme/search", "acme/unserved", "tools/list"} {
		r.done(mcp.AddSendingCustomMethod[*searchParams, *searchResult](c, method))
	}
	cs := l.connect(r, s, c)
	call := func(step, method string, p *searchParams) {
		r.step(step)
		r.returned(mcp.CallCustomMethod[*searchParams, *searchResult](r.ctx, cs, method, p))
	}
	call("found", "acme/search", &searchParams{Query: "go"})
	call("failed", "acme/search", &searchParams{Query: "fail"})
	call("no params", "acme/search", nil)
	call("unregistered", "acme/unregistered", &searchParams{})
	call("unserved", "acme/unserved", &searchParams{})
}
