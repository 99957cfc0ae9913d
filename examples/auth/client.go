package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/browser"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/oauthex"
)

// An opener shows the user a login page.
type opener func(ctx context.Context, page string) error

// runClient is told only the endpoint. The server's refusals tell it where to log
// in and which scopes to ask for.
func runClient(ctx context.Context, out io.Writer, endpoint string, open opener) (err error) {
	fetcher := browser.NewFetcher(&browser.Options{Open: func(ctx context.Context, page string) error {
		u, err := url.Parse(page)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "logging in for", u.Query().Get("scope"))
		return open(ctx, page)
	}})
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient:      &oauthex.ClientCredentials{ClientID: clientID},
		RedirectURL:              "http://127.0.0.1/callback", // on any free port
		AuthorizationCodeFetcher: fetcher,
	})
	if err != nil {
		return err
	}

	client := mcp.NewClient(&mcp.Implementation{Name: "notes-client", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: handler}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	for _, call := range []*mcp.CallToolParams{
		{Name: "list_notes"},
		{Name: "add_note", Arguments: note{Text: "buy rope"}},
		{Name: "list_notes"},
	} {
		result, err := session.CallTool(ctx, call)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %v\n", call.Name, result.StructuredContent)
	}
	return nil
}

// visit stands in for a browser, which is enough where no page asks anything.
func visit(ctx context.Context, page string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the login page answered %s", resp.Status)
	}
	return nil
}
