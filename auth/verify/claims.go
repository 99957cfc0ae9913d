package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/json" // matches keys by exact case and refuses duplicates
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/belay-mcp/belay/auth"
)

const (
	// maxTokenBytes bounds the work that an unknown caller can cause.
	maxTokenBytes = 64 << 10
	// startLeeway keeps an issuer's fast clock from making new tokens useless.
	startLeeway = time.Minute
)

var errTokenTooLong = invalid(fmt.Sprintf("it is longer than %d bytes", maxTokenBytes))

// invalid refuses a token. The reason reaches the caller and may reach logs, so
// it never quotes the token.
func invalid(reason string) error {
	return fmt.Errorf("%w: %s", auth.ErrInvalidToken, reason)
}

// claims are what a JWT's payload and an introspection response have in common.
type claims struct {
	jwt.Claims
	Scope        scopeList      `json:"scope"`
	Scp          scopeList      `json:"scp"`
	Username     string         `json:"username"`
	ClientID     string         `json:"client_id"`
	Confirmation map[string]any `json:"cnf"`

	all map[string]any
}

func parseClaims(data []byte) (*claims, error) {
	var c claims
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &c.all); err != nil {
		return nil, err
	}
	return &c, nil
}

// scopeList reads the standard's spaced string, and the array that some issuers send.
type scopeList []string

func (s *scopeList) UnmarshalJSON(data []byte) error {
	var spaced string
	if json.Unmarshal(data, &spaced) != nil {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = strings.Fields(spaced)
	return nil
}

// tokenInfo checks audience, time, principal and key binding.
func (c *claims) tokenInfo(ctx context.Context, audience string, skew time.Duration) (*auth.TokenInfo, error) {
	now := time.Now()
	info := &auth.TokenInfo{Scopes: c.Scope, Expiration: c.Expiry.Time(), UserID: c.principal(), Extra: c.all}
	if len(info.Scopes) == 0 {
		info.Scopes = c.Scp
	}
	switch {
	case !slices.ContainsFunc(c.Audience, func(a string) bool { return sameURL(a, audience) }):
		return nil, invalid("its audience does not include " + audience)
	case c.Expiry != nil && !now.Before(info.Expiration.Add(skew)):
		return nil, invalid("it has expired")
	case c.NotBefore.Time().After(now.Add(max(skew, startLeeway))):
		return nil, invalid("it is not valid yet")
	case info.UserID == "":
		return nil, invalid("it names no subject or client")
	case len(c.Confirmation) > 0 && !bindingIsChecked(ctx):
		// Taking it as a bearer token would make a stolen copy usable.
		return nil, invalid("it is bound to a key, and this request does not prove possession of it")
	}
	return info, nil
}

func (c *claims) principal() string {
	switch {
	case c.Subject != "":
		return c.Subject
	case c.Username != "":
		return "username:" + c.Username
	case c.ClientID != "":
		return "client:" + c.ClientID
	}
	return ""
}
