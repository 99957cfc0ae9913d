package auth

import (
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
)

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
