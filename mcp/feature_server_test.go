package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// ftListener notes each change that a client hears of.
func ftListener(news *ftList[string]) *mcp.ClientOptions {
	return &mcp.ClientOptions{
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) { news.add("tools") },
		PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) { news.add("prompts") },
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { news.add("resources") },
		ResourceUpdatedHandler:     func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) { news.add(req.Params.URI) },
	}
}

func TestFeatureReplaceIsOneStep(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var news ftList[string]
		s := ftServer(&mcp.ServerOptions{Logger: ftQuiet})
		s.AddPrompt(&mcp.Prompt{Name: "old"}, ftPrompt)
		s.AddResource(&mcp.Resource{URI: "file:///old"}, ftRead)
		cs := l.connect(t, s, ftListener(&news))

		ftFails(t, s.ReplaceTools(func(stage *mcp.Server) {
			ftTool(stage, "fine", nil)
			stage.AddTool(&mcp.Tool{Name: "no-schema"}, nil)
			mcp.AddTool(stage, &mcp.Tool{Name: "no-object"}, mcp.ToolHandlerFor[int, any](nil))
		}), "no-schema", "no-object")
		ftFails(t, s.ReplaceResources(func(stage *mcp.Server) {
			stage.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "file:///{"}, ftRead)
		}))
		ftFails(t, s.ReplacePrompts(func(stage *mcp.Server) { stage.AddPrompt(nil, ftPrompt) }))
		ftSettle()
		ftEqual(t, ftToolNames(t, cs), []string{"echo"})

		ftOK(t, s.ReplaceTools(func(stage *mcp.Server) {
			ftTool(stage, "b", nil)
			ftSettle()
			ftEqual(t, ftToolNames(t, cs), []string{"echo"})
			ftTool(stage, "a", nil)
		}))
		ftSettle()
		ftOK(t, s.ReplacePrompts(func(*mcp.Server) {}))
		ftSettle()
		ftOK(t, s.ReplaceResources(func(stage *mcp.Server) {
			stage.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "file:///new/{x}"}, ftRead)
		}))
		ftSettle()
		ftEqual(t, news.all(), []string{"tools", "prompts", "resources"})
		ftEqual(t, ftToolNames(t, cs), []string{"a", "b"})
		_, err := cs.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///new/1"})
		ftOK(t, err)
		_, err = cs.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///old"})
		ftCode(t, err, jsonrpc.CodeInvalidParams)
	})
}

func TestFeatureToolMiddlewareWrapsToolsAlone(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		var order []string
		named := func(name string) mcp.ToolMiddleware {
			return func(next mcp.ToolHandler) mcp.ToolHandler {
				return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					order = append(order, name)
					req.Params.Arguments = json.RawMessage(`{"by":"` + name + `"}`)
					return next(ctx, req)
				}
			}
		}
		s := ftMirror[map[string]string](nil)
		s.AddToolMiddleware(named("b"), named("c"))
		s.AddToolMiddleware(named("a"))
		cs := ftModernPipe.connect(t, s, nil)
		ftToolNames(t, cs)
		ftFails(t, ftTry(t.Context(), cs, "unknown"))
		ftEqual(t, ftText(ftCall(t, cs, "mirror", `{"wrong":1}`)), `{"by":"c"}`)
		ftEqual(t, order, []string{"a", "b", "c"})
	})
}

type ftNote struct {
	mcp.ParamsBase
	Text string `json:"text"`
}

type ftNoted struct {
	mcp.ResultBase
	Text string `json:"text"`
}

func TestFeatureCustomNotificationsGoBothWays(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var heard ftList[string]
		s, c := ftServer(nil), mcp.NewClient(ftImpl, nil)
		onServer := func(_ context.Context, req *mcp.ServerRequest[*ftNote]) { heard.add("server: " + req.Params.Text) }
		ftFails(t, mcp.AddServerNotificationHandler(s, "notifications/cancelled", onServer), "standard")
		ftOK(t, mcp.AddServerNotificationHandler(s, "example/note", onServer))
		ftOK(t, mcp.AddClientNotificationHandler(c, "example/note", func(_ context.Context, req *mcp.ClientRequest[*ftNote]) {
			heard.add("client: " + req.Params.Text)
		}))
		ftTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return "", req.Session.Notify(ctx, "example/note", &ftNote{Text: "down"})
		})
		cs := ftConnect(t, c, l.transport(t, s), l.version)
		ftOK(t, cs.Notify(t.Context(), "example/unheard-of", nil))
		ftOK(t, cs.Notify(t.Context(), "example/note", &ftNote{Text: "up"}))
		ftSettle()
		ftCall(t, cs, "talk", "{}")
		ftSettle()
		ftEqual(t, heard.all(), []string{"server: up", "client: down"})
	})
}

func TestFeatureCallSendsAnyMethod(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(nil)
		ftOK(t, mcp.AddReceivingCustomMethod(s, "example/shout", func(_ context.Context, _ *mcp.ServerSession, p *ftNote) (*ftNoted, error) {
			return &ftNoted{Text: strings.ToUpper(p.Text)}, nil
		}))
		ftTool(s, "roots", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			var res struct {
				mcp.ResultBase
				Roots json.RawMessage `json:"roots"`
			}
			err := req.Session.Call(ctx, "roots/list", nil, &res)
			return string(res.Roots), err
		})
		cs := l.connect(t, s, nil)
		var res ftNoted
		ftOK(t, cs.Call(t.Context(), "example/shout", &ftNote{Text: "hi"}, &res))
		ftEqual(t, res.Text, "HI")
		ftOK(t, cs.Call(t.Context(), "example/shout", &ftNote{}, nil))
		ftOK(t, cs.Call(t.Context(), "tools/list", nil, nil))
		ftCode(t, cs.Call(t.Context(), "example/unknown", nil, nil), jsonrpc.CodeMethodNotFound)
		if l.version == ftModern {
			ftFails(t, ftTry(t.Context(), cs, "roots"), "InputRequests")
		} else {
			ftEqual(t, ftText(ftCall(t, cs, "roots", "{}")), "[]")
		}
	})
}

func TestFeatureFilterHidesFeaturesInEveryUse(t *testing.T) {
	for _, l := range []ftLink{ftModernHTTP, ftLegacyHTTP} {
		ftRun(t, l.name, func(t *testing.T) {
			s := ftServer(ftSubscribable(mcp.ServerOptions{
				PageSize: 1,
				Filter: func(_ context.Context, req mcp.Request, f mcp.Feature) bool {
					return !strings.Contains(f.Name, "admin") || req.GetExtra().TokenInfo.UserID == "root"
				},
				CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
					return new(mcp.CompleteResult), nil
				},
			}))
			for _, name := range []string{"admin", "zz-admin"} {
				ftTool(s, name, func(context.Context, *mcp.CallToolRequest) (string, error) { return "", nil })
			}
			s.AddPrompt(&mcp.Prompt{Name: "admin"}, ftPrompt)
			s.AddResource(&mcp.Resource{URI: "file:///admin"}, ftRead)
			s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "db://admin/{x}"}, ftRead)
			transport, ctx := *ftTransport(ftServe(t, ftAuthenticated(ftHandler(t, s, l.http)))), t.Context()
			for user, tools := range map[string][]string{"root": {"admin", "echo", "zz-admin"}, "guest": {"echo"}} {
				cs := ftConnectAs(t, user, transport, nil)
				ftEqual(t, ftToolNames(t, cs), tools)
				exists := func(_ any, err error) {
					t.Helper()
					ftEqual(t, err == nil, user == "root")
				}
				blank := mcp.CompleteParamsArgument{Name: "x"}
				exists(nil, ftTry(ctx, cs, "admin"))
				exists(cs.GetPrompt(ctx, &mcp.GetPromptParams{Name: "admin"}))
				exists(cs.Complete(ctx, &mcp.CompleteParams{Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "admin"}, Argument: blank}))
				exists(cs.Complete(ctx, &mcp.CompleteParams{Ref: &mcp.CompleteReference{Type: "ref/resource", URI: "db://admin/{x}"}, Argument: blank}))
				for _, uri := range []string{"file:///admin", "db://admin/1"} {
					exists(cs.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri}))
					exists(nil, cs.Subscribe(ctx, &mcp.SubscribeParams{URI: uri}))
				}
				list, err := cs.ListResources(ctx, nil)
				ftOK(t, err)
				ftEqual(t, len(list.Resources) == 1, user == "root")
				ftEqual(t, list.CacheScope == "private", l.version == ftModern)
			}
		})
	}
}

func TestFeatureSessionHooks(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var events ftList[string]
		s := ftServer(nil)
		s.AddSessionObserver(mcp.SessionObserver{
			Opened: func(mcp.Session) { events.add("opened") },
			Closed: func(_ mcp.Session, _ time.Duration, cause error) {
				events.add(fmt.Sprint("closed by the peer: ", cause != nil))
			},
		})
		cs := l.connect(t, s, nil)
		ftCall(t, cs, "echo", "{}")
		ftOK(t, cs.Close())
		ftSettle()
		l.connect(t, s, nil)
		ftOK(t, s.Shutdown(t.Context()))
		ftSettle()
		want := []string{"opened", "closed by the peer: true", "opened", "closed by the peer: false"}
		if l == ftModernHTTP {
			want = nil
		}
		ftEqual(t, events.all(), want)
	})
}

func TestFeatureSubscriptionsReachOnlyTheirClient(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		var mine, theirs ftList[string]
		s := ftServer(ftSubscribable(mcp.ServerOptions{}))
		s.AddResource(&mcp.Resource{URI: "file:///a"}, ftRead)
		cs := l.connect(t, s, ftListener(&mine))
		l.connect(t, s, ftListener(&theirs))
		update := func(uri string) {
			ftOK(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri}))
			ftSettle()
		}
		for range 2 {
			ftOK(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
		}
		update("file:///a")
		update("file:///b")
		ftOK(t, cs.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "file:///a"}))
		ftSettle()
		update("file:///a")
		ftEqual(t, mine.all(), []string{"file:///a"})
		ftEqual(t, theirs.all(), nil)
	})
}
