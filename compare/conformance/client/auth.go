package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/mcp"
)

// authGiven is what the suite tells a client in place of its configuration.
type authGiven struct {
	ClientID      string `json:"client_id"`
	ClientSecret  string `json:"client_secret"`
	Issuer        string `json:"issuer"`
	PrivateKeyPEM string `json:"private_key_pem"`
	Algorithm     string `json:"signing_algorithm"`
	WorkloadJWT   string `json:"valid_jwt"`
	IdPIssuer     string `json:"idp_issuer"`
	IdPClientID   string `json:"idp_client_id"`
	IdPIDToken    string `json:"idp_id_token"`

	serverURL string
}

// authHandlers names the scenarios whose user would not choose a plain login.
var authHandlers = map[string]func(context.Context, *authGiven) (auth.OAuthHandler, error){
	"auth/dpop":                             loginWithDPoP,
	"auth/dpop-nonce":                       loginWithDPoP,
	"auth/client-credentials-basic":         clientCredentials,
	"auth/client-credentials-jwt":           clientCredentials,
	"auth/wif-jwt-bearer":                   workloadIdentity,
	"auth/enterprise-managed-authorization": enterpriseManaged,
}

func runAuth(ctx context.Context, scenario, serverURL string) error {
	given := &authGiven{serverURL: serverURL}
	if data := os.Getenv("MCP_CONFORMANCE_CONTEXT"); data != "" {
		if err := json.Unmarshal([]byte(data), given); err != nil {
			return fmt.Errorf("reading MCP_CONFORMANCE_CONTEXT: %w", err)
		}
	}
	newHandler := authHandlers[scenario]
	if newHandler == nil {
		newHandler = plainLogin
	}
	handler, err := newHandler(ctx, given)
	if err != nil {
		return err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "belay-conformance", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: serverURL, OAuthHandler: handler},
		&mcp.ClientSessionOptions{ProtocolVersion: os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION")})
	if err != nil {
		return err
	}
	return errors.Join(callEveryTool(nil)(ctx, session), session.Close())
}
