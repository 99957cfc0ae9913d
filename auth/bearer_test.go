package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/belay-mcp/belay/auth"
)

func verifyByName(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	info := &auth.TokenInfo{UserID: "user", Scopes: []string{"a", "b"}, Expiration: time.Now().Add(time.Hour)}
	switch token {
	case "good":
	case "narrow":
		info.Scopes = []string{"a"}
	case "expired":
		info.Expiration = time.Now().Add(-time.Minute)
	case "endless":
		info.Expiration = time.Time{}
	case "nothing":
		info = nil
	case "protocol":
		return nil, fmt.Errorf("%w: why", auth.ErrOAuth)
	case "failure":
		return nil, errors.New("database is down")
	default:
		return nil, fmt.Errorf("%w: why", auth.ErrInvalidToken)
	}
	return info, nil
}

func TestRequireBearerToken(t *testing.T) {
	type options = auth.RequireBearerTokenOptions
	full := &options{ResourceMetadataURL: "https://mcp.test/meta", Scopes: []string{"a", "b"}}
	const hints = `resource_metadata="https://mcp.test/meta", scope="a b"`
	for _, tc := range []struct {
		opts            *options
		authorization   string
		status          int
		challenge, body string
	}{
		{full, "Bearer good", 200, "", "user"},
		{full, "bEARER  good", 200, "", "user"},
		{full, "", 401, "Bearer " + hints, "no bearer token"},
		{full, "Basic good", 401, "Bearer " + hints, "no bearer token"},
		{full, "DPoP good", 401, "Bearer " + hints, "no bearer token"},
		{full, "Bearer good more", 401, "Bearer " + hints, "no bearer token"},
		{full, "Bearer forged", 401, `Bearer error="invalid_token", ` + hints, "invalid token: why"},
		{full, "Bearer expired", 401, `Bearer error="invalid_token", ` + hints, "token expired"},
		{full, "Bearer endless", 401, `Bearer error="invalid_token", ` + hints, "token missing expiration"},
		{full, "Bearer narrow", 403, `Bearer error="insufficient_scope", ` + hints, "insufficient scope"},
		{full, "Bearer protocol", 400, "", "oauth error: why"},
		{full, "Bearer failure", 500, "", "database is down"},
		{full, "Bearer nothing", 500, "", "token validation failed"},
		{nil, "", 401, "", "no bearer token"},
		{nil, "Bearer narrow", 200, "", "user"},
		{nil, "Bearer forged", 401, `Bearer error="invalid_token"`, "invalid token: why"},
		{&options{ClockSkew: time.Hour}, "Bearer expired", 200, "", "user"},
		{&options{AllowMissingExpiration: true}, "Bearer endless", 200, "", "user"},
		{&options{AllowMissingExpiration: true}, "Bearer expired", 401, `Bearer error="invalid_token"`, "token expired"},
		{&options{ResourceMetadataURL: "a\"\\\r\nb"}, "", 401, `Bearer resource_metadata="a\"\\b"`, "no bearer token"},
	} {
		handler := auth.RequireBearerToken(verifyByName, tc.opts)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(w, auth.TokenInfoFromContext(r.Context()).UserID)
		}))
		w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
		req.Header.Set("Authorization", tc.authorization)
		handler.ServeHTTP(w, req)
		if got := w.Header().Get("WWW-Authenticate"); w.Code != tc.status || got != tc.challenge || w.Body.String() != tc.body+"\n" {
			t.Errorf("%q with %+v:\n got %d, %s, %q\nwant %d, %s, %q", tc.authorization, tc.opts, w.Code, got, w.Body, tc.status, tc.challenge, tc.body)
		}
	}
}

func TestTokenInfoFromContextWithoutToken(t *testing.T) {
	if info := auth.TokenInfoFromContext(t.Context()); info != nil {
		t.Errorf("got %+v, want nil", info)
	}
}
