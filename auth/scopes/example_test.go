package scopes_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/scopes"
)

func ExampleRequireForTools() {
	reader := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: "ada", Scopes: []string{"notes:read"}, Expiration: time.Now().Add(time.Hour)}, nil
	}
	requireToken := auth.RequireBearerToken(reader, nil)
	requireScopes := scopes.RequireForTools(map[string][]string{
		"list_notes": {"notes:read"},
		"add_note":   {"notes:write"},
	}, nil)
	mcpHandler := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	handler := requireToken(requireScopes(mcpHandler))

	for _, tool := range []string{"list_notes", "add_note"} {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`, tool)
		req, reply := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(call)), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer token")
		handler.ServeHTTP(reply, req)
		fmt.Println(tool, reply.Code, reply.Header().Values("WWW-Authenticate"))
	}
	// Output:
	// list_notes 200 []
	// add_note 403 [Bearer error="insufficient_scope", scope="notes:write notes:read"]
}

func ExampleImply() {
	admin := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{Scopes: []string{"admin"}}, nil
	}
	verifier := scopes.Imply(admin, map[string][]string{"admin": {"write"}, "write": {"read"}})
	info, err := verifier(context.Background(), "token", nil)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(info.Scopes)
	// Output: [admin write read]
}
