package scopes_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

// An editServer counts the runs of "edit", which needs the scope "write".
type editServer struct {
	http.Handler
	runs atomic.Int32
}

func newEditServer() *editServer {
	s := &editServer{}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	for _, name := range []string{"open", "edit"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			if name == "edit" {
				s.runs.Add(1)
			}
			return &mcp.CallToolResult{}, nil, nil
		})
	}
	s.Handler = protect(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}), nil)
	return s
}

// agree checks that a body which runs the tool for a writer is challenged when a
// reader sends it, and reports whether it is such a body.
func (s *editServer) agree(t *testing.T, body string) bool {
	s.runs.Store(0)
	serve(s, newPost("write", body))
	edits := s.runs.Swap(0) > 0
	status := serve(s, newPost("read", body)).Code
	if s.runs.Load() > 0 || edits && status != http.StatusForbidden {
		t.Errorf("a reader got %d and %d runs for %s", status, s.runs.Load(), body)
	}
	return edits
}

func TestMiddlewareReadsAsTheServerDoes(t *testing.T) {
	methods := []string{`"method":"tools/call"`, `"m\u0065thod":"tools\/call"`, `"method":"ping"`, `"Method":"tools/call"`, `"method":null`}
	names := []string{`"name":"edit"`, `"n\u0061me":"\u0065dit"`, `"name":"open"`, `"Name":"edit"`, `"name":null`, `"name":""`, `"name":"EDIT"`, `"x":1`}
	s, edits := newEditServer(), 0
	for _, method := range pairs(methods, ",") {
		for _, between := range []string{",", `},"params":{`, `},"Params":{`} {
			for _, name := range pairs(names, between) {
				if s.agree(t, `{"jsonrpc":"2.0","id":1,`+method+`,"params":{`+name+`}}`) {
					edits++
				}
			}
		}
	}
	if edits == 0 {
		t.Error("no body ran the tool")
	}
}

func pairs(members []string, between string) []string {
	var joined []string
	for _, first := range members {
		for _, second := range members {
			joined = append(joined, first+between+second)
		}
	}
	return joined
}

func TestOneRefusedCallRefusesItsBatch(t *testing.T) {
	if !newEditServer().agree(t, "["+call("open")+","+call("edit")+"]") {
		t.Error("the batch did not run the tool for a writer")
	}
}

func FuzzBody(f *testing.F) {
	f.Add(call("edit"))
	f.Add("\ufeff" + call("edit"))
	f.Add("[[" + call("edit") + "],null," + call("open") + "]")
	f.Add(strings.Replace(call("edit"), `"id":"edit",`, "", 1))
	f.Add(strings.Replace(call("edit"), `{"name":"edit"}`, `["edit"]`, 1))
	s := newEditServer()
	f.Fuzz(func(t *testing.T, body string) { s.agree(t, body) })
}
