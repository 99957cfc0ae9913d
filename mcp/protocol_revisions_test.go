package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// Each of these has every optional member set, so that one which a revision lacks
// would show on the wire.
var (
	ftMeta  = mcp.Meta{"example.com/key": "value"}
	ftIcons = []mcp.Icon{{Source: "https://example.com/i.png", MIMEType: "image/png", Sizes: []string{"any"}, Theme: mcp.IconThemeDark}}
	ftNotes = &mcp.Annotations{Audience: []mcp.Role{"user"}, LastModified: "2026-01-01T00:00:00Z", Priority: 0.5}
	ftFull  = &mcp.Implementation{Name: "n", Title: "T", Description: "d", Version: "1", WebsiteURL: "https://example.com", Icons: ftIcons}
	ftWords = &mcp.TextContent{Text: "words", Meta: ftMeta, Annotations: ftNotes}
	ftForm  = &mcp.ElicitParams{Message: "Who?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`)}

	ftBlocks = []mcp.Content{
		ftWords,
		&mcp.TextContent{},
		&mcp.ImageContent{Data: []byte("png"), MIMEType: "image/png", Meta: ftMeta, Annotations: ftNotes},
		&mcp.ImageContent{},
		&mcp.AudioContent{Data: []byte("wav"), MIMEType: "audio/wav", Meta: ftMeta, Annotations: ftNotes},
		&mcp.ResourceLink{URI: "file:///a", Name: "a", Title: "A", Description: "d", MIMEType: "text/plain", Size: new(int64(1)), Meta: ftMeta, Annotations: ftNotes, Icons: ftIcons},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///a", Text: "t", Meta: ftMeta}, Meta: ftMeta, Annotations: ftNotes},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///empty"}},
	}
)

// ftInputs returns all that a revision lets a server ask of a client.
func ftInputs(version string) mcp.InputRequestMap {
	requests := mcp.InputRequestMap{
		"roots": &mcp.ListRootsParams{},
		"sample": &mcp.CreateMessageParams{
			MaxTokens: 9, IncludeContext: "none", SystemPrompt: "s", Temperature: 0.5, StopSequences: []string{"."}, Metadata: map[string]any{"k": "v"},
			Messages:         []*mcp.SamplingMessage{{Role: "user", Content: ftWords}},
			ModelPreferences: &mcp.ModelPreferences{CostPriority: 1, Hints: []*mcp.ModelHint{{Name: "small"}}},
		},
	}
	if version >= "2025-06-18" {
		requests["form"] = ftForm
		requests["confirm"] = &mcp.ElicitParams{Message: "Go on?"}
	}
	if version >= ftLegacy {
		requests["page"] = &mcp.ElicitParams{Message: "Sign in", URL: "https://example.com/login", ElicitationID: "visit"}
		requests["unnamed page"] = &mcp.ElicitParams{Message: "Pay", URL: "https://example.com/pay"}
		requests["agent"] = &mcp.CreateMessageWithToolsParams{
			MaxTokens: 9, ToolChoice: &mcp.ToolChoice{Mode: "auto"}, Tools: []*mcp.Tool{{Name: "t", InputSchema: ftObject}},
			Messages: []*mcp.SamplingMessageV2{
				{Role: "assistant", Content: []mcp.Content{ftWords, &mcp.ToolUseContent{ID: "1", Name: "t"}}},
				{Role: "user", Content: []mcp.Content{&mcp.ToolResultContent{ToolUseID: "1"}}},
			},
		}
	}
	return requests
}

func ftAllFeaturesServer() *mcp.Server {
	s := mcp.NewServer(ftFull, ftSubscribable(mcp.ServerOptions{
		Instructions: "Use it.", PageSize: 2,
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return new(mcp.CompleteResult), nil
		},
	}))
	type record struct {
		Any  any      `json:"any,omitempty"`
		Tags []string `json:"tags,omitempty"`
	}
	mcp.AddTool(s, &mcp.Tool{
		Name: "blocks", Title: "T", Description: "d", Meta: ftMeta, Icons: ftIcons, Execution: &mcp.ToolExecution{TaskSupport: "forbidden"},
		Annotations: &mcp.ToolAnnotations{Title: "T", ReadOnlyHint: true, DestructiveHint: new(false)},
	}, func(ctx context.Context, req *mcp.CallToolRequest, in record) (*mcp.CallToolResult, record, error) {
		ss := req.Session
		return &mcp.CallToolResult{Meta: ftMeta, Content: ftBlocks}, in, errors.Join(
			ss.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Message: "m", Total: 2}),
			ss.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Logger: "l", Data: "d"}),
			ss.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: "visit"}))
	})
	mcp.AddTool(s, &mcp.Tool{Name: "slice"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, []int, error) {
		return nil, []int{1}, nil
	})
	mcp.AddTool(s, &mcp.Tool{Name: "fails"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("no")
	})
	mcp.AddTool(s, &mcp.Tool{Name: "asks"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		if req.Params.RequestState == "" {
			return &mcp.CallToolResult{InputRequests: ftInputs(req.ProtocolVersion()), RequestState: "asked"}, nil, nil
		}
		return nil, nil, nil
	})
	ftTool(s, "waits", func(ctx context.Context, _ *mcp.CallToolRequest) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	s.AddPrompt(&mcp.Prompt{Name: "empty"}, ftPrompt)
	s.AddPrompt(&mcp.Prompt{
		Name: "blocks", Title: "T", Description: "d", Meta: ftMeta, Icons: ftIcons,
		Arguments: []*mcp.PromptArgument{{Name: "a", Title: "A", Description: "d", Required: true}},
	}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		res := &mcp.GetPromptResult{Description: "d", Meta: ftMeta}
		for _, block := range ftBlocks {
			res.Messages = append(res.Messages, &mcp.PromptMessage{Role: "user", Content: block})
		}
		return res, nil
	})
	s.AddResource(&mcp.Resource{URI: "file:///a", Name: "a", Title: "A", Description: "d", MIMEType: "text/plain", Size: 1, Meta: ftMeta, Annotations: ftNotes, Icons: ftIcons},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "t", Meta: ftMeta}, {Blob: []byte{}}, {}}}, nil
		})
	s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "file:///t/{x}", Name: "t", Title: "T", Meta: ftMeta, Annotations: ftNotes, Icons: ftIcons}, ftRead)
	return s
}

func ftAllFeaturesClient() *mcp.Client {
	c := mcp.NewClient(ftFull, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{
			RootsV2:     &mcp.RootCapabilities{ListChanged: true},
			Sampling:    &mcp.SamplingCapabilities{Tools: new(mcp.SamplingToolsCapabilities), Context: new(mcp.SamplingContextCapabilities)},
			Elicitation: &mcp.ElicitationCapabilities{Form: new(mcp.FormElicitationCapabilities), URL: new(mcp.URLElicitationCapabilities)},
		},
		CreateMessageWithToolsHandler: func(context.Context, *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
			return &mcp.CreateMessageWithToolsResult{Role: "assistant", Model: "m", StopReason: "endTurn", Content: []mcp.Content{ftWords}}, nil
		},
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if req.Params.Message == ftForm.Message {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
			}
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) {},
		PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) {},
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {},
	})
	c.AddRoots(&mcp.Root{URI: "file:///work", Name: "work", Meta: ftMeta})
	return c
}

func ftUseAllFeatures(t *testing.T, s *mcp.Server, c *mcp.Client, cs *mcp.ClientSession) {
	ctx := mcp.WithProgress(t.Context(), func(*mcp.ProgressNotificationParams) {})
	ok := func(_ any, err error) {
		t.Helper()
		ftOK(t, err)
	}
	ftOK(t, cs.Ping(ctx, nil))
	ftOK(t, cs.SetLoggingLevel(ctx, &mcp.SetLoggingLevelParams{Level: "debug"}))
	for _, name := range ftToolNames(t, cs) {
		if name != "waits" {
			res, err := cs.CallTool(ctx, &mcp.CallToolParams{Name: name})
			ftOK(t, err)
			ftEqual(t, res.IsError, name == "fails")
		}
	}
	short, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ftIs(t, ftTry(short, cs, "waits"), context.DeadlineExceeded)
	ftFails(t, ftTry(ctx, cs, "unknown"))
	ok(cs.ListPrompts(ctx, nil))
	ok(cs.GetPrompt(ctx, &mcp.GetPromptParams{Name: "empty"}))
	ok(cs.GetPrompt(ctx, &mcp.GetPromptParams{Name: "blocks", Arguments: map[string]string{"a": "1"}}))
	ok(cs.ListResources(ctx, nil))
	ok(cs.ListResourceTemplates(ctx, nil))
	ok(cs.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///a"}))
	ok(cs.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///t/1"}))
	ok(cs.Complete(ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "blocks"}, Argument: mcp.CompleteParamsArgument{Name: "a"},
		Context: &mcp.CompleteContext{Arguments: map[string]string{"b": "2"}},
	}))
	ftOK(t, cs.Subscribe(ctx, &mcp.SubscribeParams{URI: "file:///a"}))
	ftOK(t, s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
	ftSettle()
	ftOK(t, cs.Unsubscribe(ctx, &mcp.UnsubscribeParams{URI: "file:///a"}))
	s.RemoveTools("waits")
	s.RemovePrompts("empty")
	s.RemoveResourceTemplates("file:///t/{x}")
	c.RemoveRoots("file:///work")
	ftSettle()
	ftOK(t, s.Shutdown(ctx))
	ftSettle()
}

func TestProtocolEveryMessageFitsItsRevision(t *testing.T) {
	for _, version := range mcp.SupportedProtocolVersions() {
		spec := ftLoadSpec(t, version)
		for _, carrier := range []string{"pipe", "streamable", "SSE"} {
			if carrier == "SSE" && version != "2024-11-05" {
				continue
			}
			ftRun(t, version+" "+carrier, func(t *testing.T) {
				s, c, log := ftAllFeaturesServer(), ftAllFeaturesClient(), new(ftBuffer)
				var transport mcp.Transport
				switch carrier {
				case "pipe":
					transport = ftLink{}.transport(t, s)
				case "streamable":
					transport = ftLink{http: &mcp.StreamableHTTPOptions{AllRevisions: true}}.transport(t, s)
				default:
					web := ftServe(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil))
					transport = &mcp.SSEClientTransport{Endpoint: web.URL, HTTPClient: web.Client()}
				}
				ftUseAllFeatures(t, s, c, ftConnect(t, c, &mcp.LoggingTransport{Transport: transport, Writer: log}, version))

				seen := spec.checkLog(t, log.String())
				for _, method := range slices.Sorted(maps.Keys(spec.byMethod)) {
					embedded := version == ftModern && strings.Contains(log.String(), `"method":"`+method+`"`)
					if !seen[method] && !embedded && !strings.Contains(method, "tasks/") {
						t.Errorf("%s was never sent", method)
					}
				}
			})
		}
	}
}
