package main

import (
	"context"
	"net/http"
	"sync"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/scopes"
	"github.com/belay-mcp/belay/auth/verify"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/oauthex"
)

// newProtectedServer serves MCP at baseURL/mcp to holders of the issuer's tokens.
func newProtectedServer(baseURL, issuerURL string) (http.Handler, error) {
	const metadataPath = "/.well-known/oauth-protected-resource/mcp"
	resource := baseURL + "/mcp"

	verifier, err := verify.JWT(&verify.JWTConfig{Issuer: issuerURL, Audience: resource})
	if err != nil {
		return nil, err
	}
	requireToken := auth.RequireBearerToken(verifier, &auth.RequireBearerTokenOptions{
		ResourceMetadataURL: baseURL + metadataPath,
		Scopes:              []string{"notes:read"},
	})
	requireScopes := scopes.RequireForTools(map[string][]string{"add_note": {"notes:write"}}, nil)

	server := newNotesServer()
	handler := mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true},
	)

	mux := http.NewServeMux()
	mux.Handle("/mcp", requireToken(requireScopes(handler)))
	mux.Handle(metadataPath, auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:             resource,
		AuthorizationServers: []string{issuerURL},
		ScopesSupported:      []string{"notes:read"},
	}))
	return mux, nil
}

type note struct {
	Text string `json:"text"`
}

type notebook struct {
	Owner string   `json:"owner"`
	Notes []string `json:"notes,omitempty"`
}

// newNotesServer keeps a notebook for each user that a token names.
func newNotesServer() *mcp.Server {
	var mu sync.Mutex
	notes := map[string][]string{}
	add := func(req *mcp.CallToolRequest, texts ...string) notebook {
		user := req.Extra.TokenInfo.UserID
		mu.Lock()
		defer mu.Unlock()
		notes[user] = append(notes[user], texts...)
		return notebook{Owner: user, Notes: notes[user]}
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1.0.0"}, &mcp.ServerOptions{PortableSchemas: true})
	mcp.AddTool(server, &mcp.Tool{Name: "list_notes", Description: "List your notes."},
		func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, notebook, error) {
			return nil, add(req), nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "add_note", Description: "Add a note."},
		func(_ context.Context, req *mcp.CallToolRequest, n note) (*mcp.CallToolResult, notebook, error) {
			return nil, add(req, n.Text), nil
		})
	return server
}
