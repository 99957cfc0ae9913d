package oidc

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/browser"
	"github.com/belay-mcp/belay/auth/clientkey"
	"github.com/belay-mcp/belay/auth/scopes"
	"github.com/belay-mcp/belay/auth/tokenfile"
	"github.com/belay-mcp/belay/auth/verify"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/oauthex"
)

type options struct {
	tokenFormat   string // "jwt" or "opaque"
	tokenLifetime time.Duration
	stateless     bool
	dpop          auth.DPoPSigner
}

// A deployment is a provider and an MCP server that trusts it. The server's tools
// "read" and "write" need the scopes of the same names.
type deployment struct {
	*provider
	options
	endpoint string
	store    auth.TokenStore // the client's
}

// A caller is how a call looked to the tool.
type caller struct {
	User, Scheme, Token string
}

func deploy(t *testing.T, opts options) *deployment {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	d := &deployment{options: opts, endpoint: web.URL + "/mcp", store: tokenfile.New(t.TempDir())}
	d.provider = startProvider(t, d.endpoint, opts.tokenFormat, opts.tokenLifetime)

	server := mcp.NewServer(&mcp.Implementation{Name: "protected", Version: "1"}, nil)
	for _, name := range []string{"read", "write"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, caller, error) {
			scheme, token, _ := strings.Cut(req.Extra.Header.Get("Authorization"), " ")
			return nil, caller{req.Extra.TokenInfo.UserID, scheme, token}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: opts.stateless})

	const metadataPath = "/.well-known/oauth-protected-resource/mcp"
	demands := auth.RequireBearerTokenOptions{ResourceMetadataURL: web.URL + metadataPath, Scopes: []string{"read"}}
	requireToken := auth.RequireBearerToken(d.verifier(), &demands)
	if opts.dpop != nil {
		requireToken = must(verify.RequireDPoP(d.verifier(), &verify.DPoPConfig{
			RequireBearerTokenOptions: demands, BaseURL: web.URL, NonceKey: []byte(strings.Repeat("k", 32)),
		}))
	}
	mux.Handle("/mcp", requireToken(scopes.RequireForTools(map[string][]string{"write": {"write"}}, nil)(handler)))
	mux.Handle(metadataPath, auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: d.endpoint, AuthorizationServers: []string{d.issuer},
	}))
	return d
}

func (d *deployment) verifier() auth.TokenVerifier {
	if d.tokenFormat == "jwt" {
		return must(verify.JWT(&verify.JWTConfig{Issuer: d.issuer, Audience: d.endpoint, RequireAccessTokenType: true}))
	}
	return must(verify.Introspection(&verify.IntrospectionConfig{
		Issuer: d.issuer, Audience: d.endpoint, ClientID: "mcp:server", ClientSecret: "s e+cret",
	}))
}

// connect starts a client that has nothing from earlier ones but the store.
func (d *deployment) connect(t *testing.T) *mcp.ClientSession {
	t.Helper()
	handler := must(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			RedirectURIs:            []string{"http://127.0.0.1/callback"},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: browser.NewFetcher(&browser.Options{Open: fillInForms}),
		RequestRefreshToken:      true,
		TokenStore:               d.store,
		DPoP:                     d.dpop,
	}))
	transport := &mcp.StreamableClientTransport{Endpoint: d.endpoint, OAuthHandler: handler, DisableStandaloneSSE: true}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := session.Close(); err != nil {
			t.Error(err)
		}
	})
	return session
}

func call(t *testing.T, session *mcp.ClientSession, tool string) (c caller) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(must(json.Marshal(result.StructuredContent)), &c); err != nil || c.User != user {
		t.Fatalf("the tool saw %+v (%v), want user %s", c, err, user)
	}
	return c
}

func keyID(token string) string {
	encoded, _, _ := strings.Cut(token, ".")
	var header struct{ Kid string }
	if err := json.Unmarshal(must(base64.RawURLEncoding.DecodeString(encoded)), &header); err != nil {
		panic(err)
	}
	return header.Kid
}

func TestRefreshAcrossKeyRotation(t *testing.T) {
	t.Parallel()
	const lifetime = 6 * time.Second
	d := deploy(t, options{tokenFormat: "jwt", tokenLifetime: lifetime})
	session := d.connect(t)
	before := call(t, session, "read")

	d.rotateKey(t)
	time.Sleep(lifetime) // the provider's clock is real
	after := call(t, session, "read")
	if keyID(after.Token) == keyID(before.Token) {
		t.Errorf("both tokens were signed by key %q", keyID(after.Token))
	}
	if granted := d.grants(t); granted.Logins != 1 || granted.Refreshes == 0 {
		t.Errorf("the provider has granted %+v, want one login and a refresh", granted)
	}
}

func TestLoginLifeCycle(t *testing.T) {
	t.Parallel()
	for scheme, opts := range map[string]options{
		"Bearer": {},
		"DPoP":   {dpop: must(clientkey.Generate(nil)), stateless: true},
	} {
		for _, format := range []string{"jwt", "opaque"} {
			t.Run(scheme+" "+format, func(t *testing.T) {
				opts.tokenFormat, opts.tokenLifetime = format, time.Hour
				d := deploy(t, opts)
				session := d.connect(t)
				first := call(t, session, "read")
				if first.Scheme != scheme {
					t.Errorf("the token came as %s", first.Scheme)
				}
				d.expectGrants(t, "the first call", grants{Logins: 1})

				stepped := call(t, session, "write")
				d.expectGrants(t, "a step-up", grants{Logins: 2})

				call(t, d.connect(t), "write")
				d.expectGrants(t, "a restart", grants{Logins: 2})

				if format == "opaque" {
					d.revokeAccessToken(t, stepped.Token)
					call(t, session, "write")
					d.expectGrants(t, "a revocation", grants{Logins: 2, Refreshes: 1})
				}
			})
		}
	}
}
