package verify_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/scopes"
	"github.com/belay-mcp/belay/auth/verify"
	"github.com/belay-mcp/belay/mcp"
)

const resourceMetadataURL = serverURL + "/.well-known/oauth-protected-resource/mcp"

// A protectedServer is an MCP server behind all of the middleware. Every request
// needs the scope "read", and its one tool needs "write" as well.
type protectedServer struct {
	http.Handler
	issuer  *issuer
	session string   // empty in the modern revision
	reached []string // the methods that got past HTTP
	callers []string // the users for whom the tool ran
}

func newProtectedServer(t *testing.T, stateless bool) *protectedServer {
	s := &protectedServer{issuer: newIssuer()}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "edit"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		s.callers = append(s.callers, req.Extra.TokenInfo.UserID)
		return &mcp.CallToolResult{}, nil, nil
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			s.reached = append(s.reached, method)
			return next(ctx, method, req)
		}
	})
	t.Cleanup(func() {
		for session := range server.Sessions() {
			if err := session.Close(); err != nil {
				t.Error(err)
			}
		}
	})
	requireToken := must(verify.RequireDPoP(s.issuer.jwt(verify.JWTConfig{}), &verify.DPoPConfig{
		RequireBearerTokenOptions: auth.RequireBearerTokenOptions{ResourceMetadataURL: resourceMetadataURL, Scopes: []string{"read"}},
		BaseURL:                   serverURL,
		AllowBearer:               true,
	}))
	perTool := scopes.RequireForTools(map[string][]string{"edit": {"write"}}, nil)
	s.Handler = requireToken(perTool(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: stateless},
	)))
	if !stateless {
		s.openSession(t)
	}
	return s
}

func (s *protectedServer) openSession(t *testing.T) {
	opener := bearer(s.issuer.token(nil))
	w := s.send(http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, opener)
	if s.session = w.Header().Get("Mcp-Session-Id"); s.session == "" {
		t.Fatalf("initialize: %d %s", w.Code, w.Body)
	}
	s.send(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, opener)
	synctest.Wait()
}

func (s *protectedServer) send(method, body string, header []string) *httptest.ResponseRecorder {
	header = append(header, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	if s.session != "" {
		header = append(header, "Mcp-Session-Id", s.session, "Mcp-Protocol-Version", "2025-11-25")
	}
	return serve(s, httptest.NewRequest(method, audience, strings.NewReader(body)), header...)
}

func (s *protectedServer) edit(credentials []string) *httptest.ResponseRecorder {
	params := object{"name": "edit"}
	if s.session == "" {
		params["_meta"] = object{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": object{}}
		credentials = append(credentials, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "edit")
	}
	body := must(json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
	return s.send(http.MethodPost, string(body), credentials)
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func TestBadTokensReachNoHandler(t *testing.T) {
	for revision, stateless := range map[string]bool{"2025-11-25": false, "2026-07-28": true} {
		t.Run(revision, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testBadTokens(t, newProtectedServer(t, stateless)) })
		})
	}
}

func testBadTokens(t *testing.T, s *protectedServer) {
	// Each bad token differs from a good one in one way.
	writer, clientKey := object{"scope": "read write"}, newKey("")
	token := func(changes object) string { return s.issuer.token(writer.with(changes)) }
	bound := token(clientKey.binding())
	proven := []string{"Authorization", "DPoP " + bound, "DPoP", clientKey.proof(bound, nil)}
	expectReply(t, "good token", s.edit(bearer(token(nil))), 200)
	expectReply(t, "good proof", s.edit(proven), 200)
	if !slices.Equal(s.callers, []string{"user-1", "user-1"}) {
		t.Fatalf("the tool ran for %q", s.callers)
	}
	s.reached = nil

	const (
		hints        = `resource_metadata="` + resourceMetadataURL + `", scope="read"`
		invalidToken = `Bearer error="invalid_token", ` + hints
	)
	for _, tc := range []struct {
		name        string
		credentials []string
		status      int
		challenge   string
	}{
		{"no token", nil, 401, "Bearer " + hints},
		{"expired", bearer(token(object{"exp": in(-time.Second)})), 401, invalidToken},
		{"wrong audience", bearer(token(object{"aud": "https://other.test/mcp"})), 401, invalidToken},
		{"wrong issuer", bearer(token(object{"iss": "https://other.test"})), 401, invalidToken},
		{"alg none", bearer(unsigned(object{"typ": "at+jwt"}, goodClaims().with(writer))), 401, invalidToken},
		{"unknown key", bearer(newKey("unknown").token(writer)), 401, invalidToken},
		{"bound token as bearer", bearer(bound), 401, invalidToken},
		{"replayed proof", proven, 401, `DPoP error="invalid_dpop_proof", ` + hints + `, algs="ES256 ES384 ES512 EdDSA PS256 PS384 PS512 RS256 RS384 RS512"`},
		{"missing the server's scope", bearer(token(object{"scope": "write"})), 403, `Bearer error="insufficient_scope", ` + hints},
		{"missing the tool's scope", bearer(token(object{"scope": "read"})), 403, `Bearer error="insufficient_scope", resource_metadata="` + resourceMetadataURL + `", scope="read write"`},
	} {
		w := s.edit(tc.credentials)
		if got := w.Header().Get("WWW-Authenticate"); w.Code != tc.status || got != tc.challenge {
			t.Errorf("%s:\n got %d %s\nwant %d %s", tc.name, w.Code, got, tc.status, tc.challenge)
		}
	}
	if s.session != "" {
		// No challenge, since a new token for the same user would fare no better.
		intruder := bearer(token(object{"sub": "user-2"}))
		expectReply(t, "POST to another user's session", s.edit(intruder), 403)
		expectReply(t, "GET of another user's session", s.send(http.MethodGet, "", intruder), 403)
		expectReply(t, "DELETE of another user's session", s.send(http.MethodDelete, "", intruder), 403)
	}
	synctest.Wait()
	if len(s.reached) > 0 {
		t.Errorf("bad tokens reached %q", s.reached)
	}
	expectReply(t, "good token afterwards", s.edit(bearer(token(nil))), 200)
}
