package auth_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/oauthex"
)

func TestProtectedResourceMetadataHandler(t *testing.T) {
	handler := auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:             "https://mcp.test/mcp",
		AuthorizationServers: []string{"https://issuer.test"},
	})
	for _, tc := range []struct {
		method            string
		status            int
		contentType, body string
	}{
		{http.MethodGet, 200, "application/json", `{"resource":"https://mcp.test/mcp","authorization_servers":["https://issuer.test"]}` + "\n"},
		{http.MethodOptions, 204, "", ""},
		{http.MethodPost, 405, "text/plain; charset=utf-8", "Method not allowed\n"},
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(tc.method, "/", nil))
		header := w.Header()
		if w.Code != tc.status || w.Body.String() != tc.body || header.Get("Content-Type") != tc.contentType || header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s: got %d, %v, %q", tc.method, w.Code, header, w.Body)
		}
	}
}
