package scopes_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/scopes"
)

// listedScopes takes a token to be the list of its scopes.
func listedScopes(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	return &auth.TokenInfo{Scopes: strings.Split(token, ","), Expiration: time.Now().Add(time.Hour)}, nil
}

func protect(next http.Handler, opts *scopes.Options) http.Handler {
	verifier := scopes.Imply(listedScopes, map[string][]string{"admin": {"write"}, "write": {"read"}})
	perTool := scopes.RequireForTools(map[string][]string{"open": nil, "edit": {"write"}, "send": {"mail", "read"}}, opts)
	options := &auth.RequireBearerTokenOptions{ResourceMetadataURL: "https://mcp.test/meta", Scopes: []string{"read"}}
	return auth.RequireBearerToken(verifier, options)(perTool(next))
}

func newPost(token, body string) *http.Request {
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	return req
}

func serve(h http.Handler, req *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	return w
}

func call(tool string) string {
	return `{"jsonrpc":"2.0","id":"` + tool + `","method":"tools/call","params":{"name":"` + tool + `"}}`
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(w, r.Body); err != nil {
		panic(err)
	}
})

func TestRequireForTools(t *testing.T) {
	handler := protect(echo, &scopes.Options{ForOtherTools: []string{"admin"}})
	for _, tc := range []struct {
		name, token, body string
		challenged        string // the scopes asked for, or none if the request passes
	}{
		{"tool without scopes", "read", call("open"), ""},
		{"scope held", "write", call("edit"), ""},
		{"scope implied in two steps", "admin", call("edit"), ""},
		{"scope missing", "read", call("edit"), "read write"},
		{"held scopes are repeated", "write,unrelated", call("send"), "read mail write"},
		{"unlisted tool", "read", call("new"), "read admin"},
		{"one challenge for a batch", "read", "[" + call("open") + "," + call("edit") + "," + call("send") + "]", "read write mail"},
		{"permitted batch", "write", " [" + call("open") + "," + call("edit") + "]", ""},
		{"prompt of the same name", "read", `{"method":"prompts/get","params":{"name":"edit"}}`, ""},
		{"response", "read", `{"id":1,"result":{"name":"edit"}}`, ""},
		{"name among the arguments", "read", `{"method":"tools/call","params":{"name":"open","arguments":{"name":"edit"}}}`, ""},
		{"escapes", "read", `{"m\u0065thod":"tools\/call","params":{"n\u0061me":"\u0065dit"}}`, "read write"},
		{"last name wins", "read", `{"method":"tools/call","params":{"name":"open","name":"edit"}}`, "read write"},
		{"first name loses", "read", `{"method":"tools/call","params":{"name":"edit","name":"open"}}`, ""},
		{"null displaces nothing", "read", `{"method":"tools/call","method":null,"params":{"name":"edit","name":null}}`, "read write"},
		{"keys have one case", "read", `{"method":"tools/call","Method":"ping","params":{"name":"edit","Name":"open"}}`, "read write"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := serve(handler, newPost(tc.token, tc.body))
			status, challenge, body := http.StatusOK, "", tc.body
			if tc.challenged != "" {
				status, body = http.StatusForbidden, "insufficient scope\n"
				challenge = `Bearer error="insufficient_scope", resource_metadata="https://mcp.test/meta", scope="` + tc.challenged + `"`
			}
			if got := w.Header().Get("WWW-Authenticate"); w.Code != status || got != challenge || w.Body.String() != body {
				t.Errorf("got %d, %s, %q\nwant %d, %s, %q", w.Code, got, w.Body, status, challenge, body)
			}
		})
	}
}

func TestWhatCannotBeJudgedIsNotPassedOn(t *testing.T) {
	unreachable := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was passed on") })
	for _, tc := range []struct {
		name    string
		handler http.Handler
		body    string
		status  int
		says    string
	}{
		{"two documents", protect(unreachable, nil), call("open") + call("edit"), 400, "-32700"},
		{"deep nesting", protect(unreachable, nil), strings.Repeat("[", 2000), 400, "-32700"},
		{"large body", protect(unreachable, &scopes.Options{MaxRequestBodyBytes: 10}), call("open"), 413, "request body exceeds 10 bytes"},
		{"no token middleware", scopes.RequireForTools(nil, nil)(unreachable), call("open"), 500, "RequireBearerToken"},
	} {
		if w := serve(tc.handler, newPost("read", tc.body)); w.Code != tc.status || !strings.Contains(w.Body.String(), tc.says) {
			t.Errorf("%s: got %d %q, want %d with %q", tc.name, w.Code, w.Body, tc.status, tc.says)
		}
	}
}

func TestOtherHTTPMethodsPass(t *testing.T) {
	req := newPost("read", "")
	req.Method = http.MethodGet
	if w := serve(protect(echo, nil), req); w.Code != http.StatusOK {
		t.Errorf("GET got %d", w.Code)
	}
}

func TestInvalidScopePanics(t *testing.T) {
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, `"read write"`) {
			t.Errorf("panic = %q, want one that names the scope", message)
		}
	}()
	scopes.RequireForTools(map[string][]string{"edit": {"read write"}}, nil)
}

func TestImplyEndsOnCyclesAndCopies(t *testing.T) {
	shared := &auth.TokenInfo{Scopes: []string{"a"}}
	verifier := scopes.Imply(
		func(context.Context, string, *http.Request) (*auth.TokenInfo, error) { return shared, nil },
		map[string][]string{"a": {"b"}, "b": {"a", "c"}},
	)
	info, err := verifier(t.Context(), "token", nil)
	if err != nil || !slices.Equal(info.Scopes, []string{"a", "b", "c"}) || len(shared.Scopes) != 1 {
		t.Errorf("got %v, %v; the inner verifier's value is now %v", info, err, shared)
	}
}
