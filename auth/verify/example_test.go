package verify_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/clientkey"
	"github.com/belay-mcp/belay/auth/verify"
)

func ExampleJWT() {
	// The authorization server, which publishes its key and signs tokens.
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Panic(err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	if err != nil {
		log.Panic(err)
	}
	issuer := serveJSON(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	defer issuer.Close()

	// This goes to auth.RequireBearerToken.
	verifier, err := verify.JWT(&verify.JWTConfig{Issuer: issuer.URL, JWKSURL: issuer.URL + "/keys", Audience: "https://notes.example.com/mcp"})
	if err != nil {
		log.Panic(err)
	}

	for _, audience := range []string{"https://notes.example.com/mcp", "https://other.example.com/mcp"} {
		token, err := jwt.Signed(signer).Claims(map[string]any{
			"iss": issuer.URL, "aud": audience, "sub": "ada", "scope": "notes:read", "exp": time.Now().Add(time.Hour).Unix(),
		}).Serialize()
		if err != nil {
			log.Panic(err)
		}
		if info, err := verifier(context.Background(), token, nil); err != nil {
			fmt.Println("invalid:", errors.Is(err, auth.ErrInvalidToken))
		} else {
			fmt.Println(info.UserID, info.Scopes)
		}
	}
	// Output:
	// ada [notes:read]
	// invalid: true
}

func ExampleIntrospection() {
	issuer := serveJSON(map[string]any{
		"active": true, "aud": "https://notes.example.com/mcp", "sub": "ada", "scope": "notes:read", "exp": time.Now().Add(time.Hour).Unix(),
	})
	defer issuer.Close()

	verifier, err := verify.Introspection(&verify.IntrospectionConfig{
		Endpoint: issuer.URL + "/introspect",
		Audience: "https://notes.example.com/mcp",
		ClientID: "notes", ClientSecret: "secret",
		CacheTTL: time.Minute,
	})
	if err != nil {
		log.Panic(err)
	}
	info, err := verifier(context.Background(), "opaque-token", nil)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(info.UserID, info.Scopes)
	// Output: ada [notes:read]
}

// A token that is bound to a key needs a fresh proof with each request.
func ExampleRequireDPoP() {
	ctx := context.Background()
	key, err := clientkey.Generate(nil)
	if err != nil {
		log.Panic(err)
	}
	proof, err := key.DPoPProof(ctx, http.MethodPost, "https://notes.example.com/mcp", "bound-token", "")
	if err != nil {
		log.Panic(err)
	}
	// A real server has verify.JWT or verify.Introspection here.
	verifier := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		binding := map[string]any{"cnf": map[string]any{"jkt": thumbprintOf(key)}}
		return &auth.TokenInfo{UserID: "ada", Expiration: time.Now().Add(time.Hour), Extra: binding}, nil
	}

	requireProof, err := verify.RequireDPoP(verifier, &verify.DPoPConfig{BaseURL: "https://notes.example.com"})
	if err != nil {
		log.Panic(err)
	}
	handler := requireProof(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, use := range []string{"first use", "replay"} {
		req, reply := httptest.NewRequest(http.MethodPost, "/mcp", nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "DPoP bound-token")
		req.Header.Set("DPoP", proof)
		handler.ServeHTTP(reply, req)
		fmt.Println(use, reply.Code)
	}
	// Output:
	// first use 200
	// replay 401
}

// serveJSON answers every request with v.
func serveJSON(v any) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(v); err != nil {
			log.Print(err)
		}
	}))
}

// thumbprintOf names a key as an authorization server does in a bound token.
func thumbprintOf(key *clientkey.Key) string {
	published, err := key.JWKS()
	if err != nil {
		log.Panic(err)
	}
	var set jose.JSONWebKeySet
	if err := json.Unmarshal(published, &set); err != nil {
		log.Panic(err)
	}
	sum, err := set.Keys[0].Thumbprint(crypto.SHA256)
	if err != nil {
		log.Panic(err)
	}
	return base64.RawURLEncoding.EncodeToString(sum)
}
