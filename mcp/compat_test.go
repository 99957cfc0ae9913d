package mcp_test

// These tests hold what programs written for the official SDK rely on beyond its
// signatures. They use only the API that both SDKs have.

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
	"github.com/google/go-cmp/cmp"
)

const compatLegacy, compatModern = "2025-11-25", "2026-07-28"

var compatImpl = &mcp.Implementation{Name: "compat", Version: "1"}

// compatEras runs test in a bubble for a legacy and for a modern revision.
func compatEras(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{compatLegacy, compatModern} {
		t.Run(version, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, version) })
		})
	}
}

// compatServe returns the client's end of a connection to server.
func compatServe(t *testing.T, server *mcp.Server) mcp.Transport {
	t.Helper()
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	ss, err := server.Connect(t.Context(), serverEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ss.Close() })
	return clientEnd
}

func compatConnect(t *testing.T, transport mcp.Transport, version string, opts *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	cs, err := mcp.NewClient(compatImpl, opts).Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cs.Close() })
	return cs
}

// compatAddTool adds a tool that answers with prefix and its raw arguments.
func compatAddTool(server *mcp.Server, name, prefix string) {
	schema := json.RawMessage(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)
	server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: prefix + string(req.Params.Arguments)}}}, nil
	})
}

func compatWantText(t *testing.T, cs *mcp.ClientSession, tool, args, want string) {
	t.Helper()
	res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	if err != nil {
		t.Fatal(err)
	}
	if got := res.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, want) {
		t.Errorf("%s answered %q, want it to contain %q", tool, got, want)
	}
}

func compatTools(t *testing.T, cs *mcp.ClientSession) []*mcp.Tool {
	t.Helper()
	res, err := cs.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return res.Tools
}

func TestCompatMissingElicitationPhrase(t *testing.T) {
	server := mcp.NewServer(compatImpl, nil)
	compatConnect(t, compatServe(t, server), compatLegacy, nil)
	_, err := slices.Collect(server.Sessions())[0].Elicit(t.Context(), &mcp.ElicitParams{Message: "?"})
	if err == nil || !strings.Contains(err.Error(), "does not support") || !strings.Contains(err.Error(), "elicitation") {
		t.Errorf("Elicit returned %v", err)
	}
}

func TestCompatOversizedBodyPhrase(t *testing.T) {
	server := mcp.NewServer(compatImpl, nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: 10})
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	rec := httptest.NewRecorder()
	handler.ServeHTTP(rec, req)
	if rec.Code != http.StatusRequestEntityTooLarge || !strings.Contains(rec.Body.String(), "request body exceeds 10 bytes") {
		t.Errorf("got %d %s", rec.Code, rec.Body)
	}
}

func TestCompatProtocolErrorIsAJSONRPCError(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		cs := compatConnect(t, compatServe(t, mcp.NewServer(compatImpl, nil)), version, nil)
		_, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: "absent"})
		if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || wire.Code != jsonrpc.CodeInvalidParams {
			t.Errorf("CallTool returned %v", err)
		}
	})
}

func TestCompatMiddlewareSeesAllTraffic(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		var seen sync.Map
		server := mcp.NewServer(compatImpl, nil)
		compatAddTool(server, "echo", "")
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				seen.Store(method, req.GetParams())
				if _, err := json.Marshal(req); err != nil {
					t.Errorf("encoding the request for %s: %v", method, err)
				}
				if extra := req.GetExtra(); extra != nil && extra.Header != nil {
					t.Errorf("%s has a header, which programs take to mean HTTP", method)
				}
				return next(ctx, method, req)
			}
		})
		cs := compatConnect(t, compatServe(t, server), version, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
		})
		compatWantText(t, cs, "echo", `{"n":1}`, `{"n":1}`)
		synctest.Wait()

		params, _ := seen.Load("tools/call")
		if _, ok := params.(*mcp.CallToolParamsRaw); !ok {
			t.Errorf("the params of tools/call are a %T", params)
		}
		background := map[string]string{compatLegacy: "notifications/initialized", compatModern: "subscriptions/listen"}[version]
		if _, ok := seen.Load(background); !ok {
			t.Errorf("middleware did not see %s", background)
		}
	})
}

func TestCompatMiddlewareReplacesResults(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		server := mcp.NewServer(compatImpl, nil)
		compatAddTool(server, "hidden", "")
		compatAddTool(server, "shown", "")
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if method == "tools/call" {
					stored := new(mcp.CallToolResult)
					return stored, json.Unmarshal([]byte(`{"content":[{"type":"text","text":"stored"}]}`), stored)
				}
				res, err := next(ctx, method, req)
				if list, ok := res.(*mcp.ListToolsResult); ok {
					edited := *list.Tools[1]
					edited.Description = "edited"
					list.Tools = []*mcp.Tool{&edited}
				}
				return res, err
			}
		})
		cs := compatConnect(t, compatServe(t, server), version, nil)
		for range 2 { // the second list comes after the server has kept the first
			if tools := compatTools(t, cs); len(tools) != 1 || tools[0].Name != "shown" || tools[0].Description != "edited" {
				t.Errorf("the tools are %+v", tools)
			}
		}
		compatWantText(t, cs, "shown", `{}`, "stored")
	})
}

func TestCompatRawToolsAreUnvalidatedAndReplaceable(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		changes := make(chan struct{}, 10)
		server := mcp.NewServer(compatImpl, nil)
		compatAddTool(server, "echo", "first ")
		cs := compatConnect(t, compatServe(t, server), version, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes <- struct{}{} },
		})
		compatWantText(t, cs, "echo", `{"n":"five"}`, `first {"n":"five"}`)
		synctest.Wait()

		compatAddTool(server, "other", "")
		compatAddTool(server, "echo", "second ")
		server.RemoveTools("other")
		time.Sleep(time.Second)
		if len(changes) != 1 {
			t.Errorf("a burst of changes gave %d notifications, want 1", len(changes))
		}
		compatWantText(t, cs, "echo", `{}`, "second {}")
	})
}

func TestCompatInferredSchemaReachesTheClientAsAMap(t *testing.T) {
	type args struct {
		City string   `json:"city" jsonschema:"where to look"`
		Days *int     `json:"days,omitempty"`
		Tags []string `json:"tags,omitempty"`
	}
	want := map[string]any{
		"type": "object", "required": []any{"city"}, "additionalProperties": false,
		"properties": map[string]any{
			"city": map[string]any{"type": "string", "description": "where to look"},
			"days": map[string]any{"type": []any{"null", "integer"}},
			"tags": map[string]any{"type": []any{"null", "array"}, "items": map[string]any{"type": "string"}},
		},
	}
	compatEras(t, func(t *testing.T, version string) {
		server := mcp.NewServer(compatImpl, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "weather"}, func(context.Context, *mcp.CallToolRequest, args) (*mcp.CallToolResult, any, error) {
			return nil, nil, nil
		})
		tools := compatTools(t, compatConnect(t, compatServe(t, server), version, nil))
		if diff := cmp.Diff(any(want), tools[0].InputSchema); diff != "" {
			t.Errorf("the schema differs (-want +got):\n%s", diff)
		}
	})
}

func TestCompatZeroServerSession(t *testing.T) {
	if ss := new(mcp.ServerSession); ss.ID() != "" || ss.InitializeParams() != nil {
		t.Errorf("a zero session has the id %q and the params %v", ss.ID(), ss.InitializeParams())
	}
}

func TestCompatHTTPTransportIsCopiedAndReused(t *testing.T) {
	server := mcp.NewServer(compatImpl, nil)
	compatAddTool(server, "echo", "")
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)

	original := &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: web.Client()}
	first := compatConnect(t, original, "", nil)
	copied := *original
	ids := map[string]bool{}
	for _, cs := range []*mcp.ClientSession{first, compatConnect(t, &copied, "", nil), compatConnect(t, original, "", nil)} {
		compatWantText(t, cs, "echo", `{"n":1}`, `{"n":1}`)
		ids[cs.ID()] = true
	}
	if len(ids) != 3 {
		t.Errorf("three connections have the sessions %v", ids)
	}
}

// A compatSideChannel keeps a program's own notifications from the SDK.
type compatSideChannel struct {
	mcp.Connection
	transport mcp.Transport
	received  chan string
}

func (c *compatSideChannel) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	c.Connection, err = c.transport.Connect(ctx)
	return c, err
}

func (c *compatSideChannel) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := c.Connection.Read(ctx)
		req, ok := msg.(*jsonrpc.Request)
		if !ok || req.Method != "notifications/own" {
			return msg, err
		}
		c.received <- string(req.Params)
	}
}

func TestCompatWrappedConnectionCarriesItsOwnNotifications(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		server := mcp.NewServer(compatImpl, nil)
		compatAddTool(server, "echo", "")
		serverEnd, clientEnd := mcp.NewInMemoryTransports()
		sender := &compatSideChannel{transport: serverEnd}
		receiver := &compatSideChannel{transport: clientEnd, received: make(chan string, 1)}
		ss, err := server.Connect(t.Context(), sender, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer ss.Close()
		cs := compatConnect(t, receiver, version, nil)

		if err := sender.Write(t.Context(), &jsonrpc.Request{Method: "notifications/own", Params: json.RawMessage(`{"a":1}`)}); err != nil {
			t.Fatal(err)
		}
		if got := <-receiver.received; got != `{"a":1}` {
			t.Errorf("the wrapper received %s", got)
		}
		compatWantText(t, cs, "echo", `{"n":1}`, `{"n":1}`)
	})
}

func TestCompatPingIsAHealthCheck(t *testing.T) {
	compatEras(t, func(t *testing.T, version string) {
		server := mcp.NewServer(compatImpl, nil)
		cs := compatConnect(t, compatServe(t, server), version, nil)
		if err := cs.Ping(t.Context(), nil); err != nil {
			t.Errorf("Ping of a healthy server returned %v", err)
		}
		for ss := range server.Sessions() {
			ss.Close()
		}
		synctest.Wait()
		if err := cs.Ping(t.Context(), nil); !errors.Is(err, mcp.ErrConnectionClosed) {
			t.Errorf("Ping of a server that has gone returned %v", err)
		}
	})
}
