package auth

import "context"

// A TokenStore keeps logins: tokens, and the client that they were issued to.
// Package auth/tokenfile keeps them in files. A store holds one login for each
// server, so each user needs a store of their own.
type TokenStore interface {
	// Update calls change with the data stored for the MCP server at serverURL,
	// or with nil, and stores what it returns unless it fails. Nil data deletes.
	// The data is secret.
	//
	// While change runs, no other Update for that URL may, in any process. A
	// refresh happens inside it, and a refresh token may work only once. For the
	// same reason, what change returns should be stored even if ctx has ended.
	Update(ctx context.Context, serverURL string, change func(data []byte) ([]byte, error)) error
}
