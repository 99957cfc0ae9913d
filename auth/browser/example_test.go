package browser_test

import (
	"log"
	"os"
	"path/filepath"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/browser"
	"github.com/belay-mcp/belay/auth/tokenfile"
	"github.com/belay-mcp/belay/oauthex"
)

// A command-line program that logs in once and stays logged in.
func ExampleNewFetcher() {
	dir, err := os.UserConfigDir()
	if err != nil {
		log.Fatal(err)
	}
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{
				ClientName:   "Notes",
				RedirectURIs: []string{"http://127.0.0.1:8976/callback"},
				GrantTypes:   []string{"authorization_code", "refresh_token"},
			},
		},
		AuthorizationCodeFetcher: browser.NewFetcher(nil),
		RequestRefreshToken:      true,
		TokenStore:               tokenfile.New(filepath.Join(dir, "notes", "logins")),
	})
	if err != nil {
		log.Fatal(err)
	}
	_ = handler // the OAuthHandler of an mcp.StreamableClientTransport
}
