//go:build !race

package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

// These bounds are a little above what the paths take, so that a change which adds
// allocations to one of them has to be meant. The race detector adds its own.

const allocMeta = `"_meta":{"io.modelcontextprotocol/clientCapabilities":{},` +
	`"io.modelcontextprotocol/clientInfo":{"name":"c","version":"1"},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`

const allocCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + allocMeta + `,"name":"add","arguments":{"a":1,"b":2}}}`

type allocInput struct {
	A int `json:"a"`
	B int `json:"b"`
}

type allocOutput struct {
	Sum int `json:"sum"`
}

func allocServer(tools int) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "s", Version: "1"}, nil)
	add := func(_ context.Context, _ *mcp.CallToolRequest, in allocInput) (*mcp.CallToolResult, allocOutput, error) {
		return nil, allocOutput{in.A + in.B}, nil
	}
	mcp.AddTool(s, &mcp.Tool{Name: "add"}, add)
	for i := range tools - 1 {
		mcp.AddTool(s, &mcp.Tool{Name: fmt.Sprint("add", i)}, add)
	}
	return s
}

func allocsAtMost(t *testing.T, most float64, op func()) {
	t.Helper()
	got := testing.AllocsPerRun(200, op)
	if t.Logf("%v allocations", got); got > most {
		t.Errorf("%v allocations, want at most %v", got, most)
	}
}

func TestAllocationsOverLines(t *testing.T) {
	passOn := func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			return next(ctx, method, req)
		}
	}
	for name, tc := range map[string]struct {
		request, want string
		hooks         bool
		most          float64
	}{
		"a typed call": {allocCall, `"structuredContent":{"sum":3}`, false, 23},
		"a typed call with middleware and observer": {allocCall, `"structuredContent":{"sum":3}`, true, 25},
		"a list of 500 tools":                       {`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{` + allocMeta + `}}`, `"add498"`, false, 30},
	} {
		t.Run(name, func(t *testing.T) {
			server := allocServer(500)
			if tc.hooks {
				server.AddReceivingMiddleware(passOn)
				server.AddObserver(func(context.Context, mcp.Outcome) {})
			}
			serverIn, requests := io.Pipe()
			responses, serverOut := io.Pipe()
			ss, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut}, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer ss.Close()
			lines, request, want := bufio.NewReaderSize(responses, 1<<20), []byte(tc.request+"\n"), []byte(tc.want)
			allocsAtMost(t, tc.most, func() {
				if _, err := requests.Write(request); err != nil {
					t.Fatal(err)
				}
				if line, err := lines.ReadSlice('\n'); err != nil || !bytes.Contains(line, want) {
					t.Fatalf("got %.200s, %v", line, err)
				}
			})
		})
	}
}

func TestAllocationsOfAStatelessCall(t *testing.T) {
	server := allocServer(1)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	body := strings.NewReader(allocCall)
	req := httptest.NewRequest(http.MethodPost, "/", body)
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"add"},
	}
	allocsAtMost(t, 42, func() {
		body.Reset(allocCall)
		rec := httptest.NewRecorder()
		if handler.ServeHTTP(rec, req); !bytes.Contains(rec.Body.Bytes(), []byte(`{"sum":3}`)) {
			t.Fatalf("got %s", rec.Body)
		}
	})
}

func TestAllocationsOfAClientAndServerCall(t *testing.T) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	ss, err := allocServer(1).Connect(t.Context(), serverEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer ss.Close()
	cs, err := mcp.NewClient(&mcp.Implementation{Name: "c", Version: "1"}, nil).Connect(t.Context(), clientEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer cs.Close()
	params := &mcp.CallToolParams{Name: "add", Arguments: allocInput{1, 2}}
	allocsAtMost(t, 62, func() {
		if res, err := cs.CallTool(context.Background(), params); err != nil || res.IsError {
			t.Fatalf("got %v, %v", res, err)
		}
	})
}
