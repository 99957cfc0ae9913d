package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
)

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

const recordVersion = 1

// A record is the stored form of a login.
type record struct {
	Version  int           `json:"version"`
	Resource string        `json:"resource"`
	Scopes   []string      `json:"scopes,omitempty"`
	TokenURL string        `json:"token_endpoint"`
	Client   *client       `json:"client"`
	Token    *oauth2.Token `json:"token,omitempty"` // nil once it cannot be renewed
}

func (r record) encode() ([]byte, error) {
	if r.Client == nil {
		return nil, nil
	}
	r.Version = recordVersion
	return json.Marshal(r)
}

func decodeRecord(data []byte) (record, error) {
	var r record
	if data == nil {
		return r, nil
	}
	err := json.Unmarshal(data, &r)
	switch {
	case r.Version > recordVersion:
		return record{}, fmt.Errorf("the stored login has version %d, and this program reads version %d", r.Version, recordVersion)
	case err != nil || r.Version != recordVersion || r.Client == nil:
		// The decoder's error may quote a secret.
		return record{}, errors.New("the stored login is damaged; delete it to log in again")
	}
	return r, nil
}
