package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestFieldErrorsKeepTheirPhrasesAndTypes(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "elicit", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			_, err := req.Session.Elicit(ctx, ftForm)
			return "", err
		})
		ftTool(s, "coded", func(context.Context, *mcp.CallToolRequest) (string, error) {
			return "", &jsonrpc.Error{Code: 1234, Message: "mine"}
		})
		transport := ftLink{http: &mcp.StreamableHTTPOptions{MaxRequestBodyBytes: 1000}}.transport(t, s)
		cs := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, ftLegacy)
		ftFails(t, ftTry(t.Context(), cs, "elicit"), "does not support", "elicitation")
		ftCode(t, ftTry(t.Context(), cs, "coded"), 1234)
		ftFails(t, ftTry(t.Context(), cs, fmt.Sprintf("%2000s", "")), "request body exceeds 1000 bytes")
	})
}

func TestFieldMiddlewareSeesAllTraffic(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var seen ftList[string]
		watch := func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				seen.add(fmt.Sprintf("%s %T", method, req.GetParams()))
				if _, err := json.Marshal(req); err != nil {
					t.Errorf("encoding a whole %s: %v", method, err)
				}
				if extra := req.GetExtra(); method == "tools/call" {
					ftEqual(t, extra != nil && extra.Header != nil, l.http != nil)
				}
				return next(ctx, method, req)
			}
		}
		s := ftServer(nil)
		s.AddReceivingMiddleware(watch)
		s.AddSendingMiddleware(watch)
		cs := l.connect(t, s, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
		ftCall(t, cs, "echo", "{}")
		s.RemoveTools("echo")
		ftSettle()
		want := []string{"initialize *mcp.InitializeParams", "notifications/initialized *mcp.InitializedParams"}
		if l.version == ftModern {
			want = []string{
				"server/discover *mcp.DiscoverParams", "subscriptions/listen *mcp.SubscriptionsListenParams",
				"notifications/subscriptions/acknowledged *mcp.SubscriptionsAcknowledgedParams",
			}
		}
		ftEqual(t, seen.all(), append(want, "tools/call *mcp.CallToolParamsRaw", "notifications/tools/list_changed *mcp.ToolListChangedParams"))
	})
}

func TestFieldMiddlewaresResultsAreWhatGoesOut(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftMirror[struct{}](nil)
		ftTool(s, "hidden", nil)
		cs := l.connect(t, s, nil)
		ftEqual(t, ftToolNames(t, cs), []string{"hidden", "mirror"})
		s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if method == "tools/call" {
					res := new(mcp.CallToolResult)
					return res, json.Unmarshal([]byte(ftDone), res)
				}
				res, err := next(ctx, method, req)
				if list, ok := res.(*mcp.ListToolsResult); ok {
					edited := *list.Tools[1]
					edited.InputSchema.(*jsonschema.Schema).Description = "edited"
					list.Tools = []*mcp.Tool{&edited, {Name: "added", InputSchema: ftObject}}
				}
				return res, err
			}
		})
		ftEqual(t, ftToolNames(t, cs), []string{"mirror", "added"})
		ftEqual(t, ftAt(ftOnlyTool(t, cs).InputSchema, "description"), any("edited"))
		ftEqual(t, ftText(ftCall(t, cs, "added", "{}")), "done")
		ftEqual(t, ftAt(ftOnlyTool(t, l.connect(t, ftMirror[struct{}](nil), nil)).InputSchema, "description"), nil)
	})
}

func TestFieldRawToolIsUncheckedAndReplaceable(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		cs := ftModernPipe.connect(t, s, nil)
		s.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object","required":["a"]}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{ftWords}}, nil
			})
		ftEqual(t, ftText(ftCall(t, cs, "echo", "{}")), "words")
		ftEqual(t, ftToolNames(t, cs), []string{"echo"})
	})
}

func TestFieldBurstOfChangesIsAnnouncedOnce(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var news ftList[bool]
		s := ftServer(nil)
		l.connect(t, s, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { news.add(true) }})
		for i := range 100 {
			ftTool(s, fmt.Sprint("tool", i), nil)
		}
		ftSettle()
		ftEqual(t, len(news.all()), 1)
	})
}

func TestFieldInferredSchemaIsTheLibrarys(t *testing.T) {
	type input struct {
		Name  string             `json:"name" jsonschema:"who"`
		Tags  []string           `json:"tags,omitempty"`
		Age   *uint8             `json:"age"`
		Extra map[string]float64 `json:"extra"`
		Any   any                `json:"any"`
	}
	ftBubble(t, func(t *testing.T) {
		inferred, err := jsonschema.For[input](nil)
		ftOK(t, err)
		text, err := json.Marshal(inferred)
		ftOK(t, err)
		var want map[string]any
		ftOK(t, json.Unmarshal(text, &want))
		ftEqual(t, ftOnlyTool(t, ftModernPipe.connect(t, ftMirror[input](nil), nil)).InputSchema, any(want))
	})
}

func TestFieldSessionsAreKeys(t *testing.T) {
	ftEqual(t, new(mcp.ServerSession).ID(), "")
	ftBubble(t, func(t *testing.T) {
		s, calls := ftServer(nil), map[*mcp.ServerSession]int{}
		ftTool(s, "count", func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
			calls[req.Session]++
			return "", nil
		})
		cs := ftLegacyHTTP.connect(t, s, nil)
		ftCall(t, cs, "count", "{}")
		ftCall(t, cs, "count", "{}")
		ftEqual(t, calls[slices.Collect(s.Sessions())[0]], 2)
	})
}

func TestFieldTransportIsCopiedAndReused(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		original := ftTransport(ftServe(t, ftHandler(t, ftServer(nil), nil)))
		c, ids := mcp.NewClient(ftImpl, nil), map[string]bool{}
		for range 2 {
			copied := *original
			for _, transport := range []mcp.Transport{original, &copied} {
				cs := ftConnect(t, c, transport, "")
				ftOK(t, cs.Ping(t.Context(), nil))
				ids[cs.ID()] = true
			}
		}
		ftEqual(t, len(ids), 4)
	})
}

// ftRewriter drops log messages, and puts a notification of its own in place of
// example/private.
type ftRewriter struct {
	mcp.Transport
	mcp.Connection
}

func (r *ftRewriter) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	r.Connection, err = r.Transport.Connect(ctx)
	return r, err
}

func (r *ftRewriter) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := r.Connection.Read(ctx)
		switch req, _ := msg.(*jsonrpc.Request); {
		case req != nil && req.Method == "example/private":
			return &jsonrpc.Request{Method: "notifications/message", Params: json.RawMessage(`{"level":"info","data":"injected"}`)}, nil
		case req == nil || req.Method != "notifications/message":
			return msg, err
		}
	}
}

func TestFieldWrappedConnectionFiltersAndInjects(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(nil)
		ftTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			if err := req.Session.Notify(ctx, "notifications/message", &mcp.LoggingMessageParams{Level: "info", Data: "dropped"}); err != nil {
				return "", err
			}
			return "", req.Session.Notify(ctx, "example/private", nil)
		})
		var logged ftList[any]
		c := mcp.NewClient(ftImpl, &mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, req *mcp.LoggingMessageRequest) { logged.add(req.Params.Data) }})
		ftCall(t, ftConnect(t, c, &ftRewriter{Transport: l.transport(t, s)}, l.version), "talk", "{}")
		ftSettle()
		ftEqual(t, logged.all(), []any{"injected"})
	})
}

func TestFieldPingIsAHealthCheck(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(&mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 60_000 }})
		cs := l.connect(t, s, nil)
		ftOK(t, cs.Ping(t.Context(), nil))
		ftOK(t, s.Shutdown(t.Context()))
		ftFails(t, cs.Ping(t.Context(), nil))
	})
}
