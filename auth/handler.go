package auth

import (
	"context"
	"net/http"

	"golang.org/x/oauth2"
)

// An OAuthHandler supplies the access tokens of a client transport.
//
// The transport asks for a token before every HTTP request. When the server
// answers 401 or 403 it calls Authorize, and if that succeeds it sends the
// request once more. A second refusal is final, unless it is a demand for
// scopes that were not demanded before.
//
// A connection of package mcp never runs two calls of Authorize at once:
// requests that are refused together share one, whose context ends when all of
// them have given up or the connection closes.
type OAuthHandler interface {
	// TokenSource returns where tokens come from at present. With a nil
	// source, requests go out without an Authorization header.
	TokenSource(context.Context) (oauth2.TokenSource, error)

	// Authorize obtains a token after the server refused a request, so that
	// TokenSource has a source to return. It may read the request's headers
	// but not its body, which is spent. It must close the response's body.
	Authorize(context.Context, *http.Request, *http.Response) error
}
