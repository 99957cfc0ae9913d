package verify_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/verify"
)

func TestJWTAccepts(t *testing.T) {
	i := newIssuer()
	rsaKey := key{jose.JSONWebKey{KeyID: "rsa", Algorithm: "RS256", Key: must(rsa.GenerateKey(rand.Reader, 2048))}}
	edKey := key{jose.JSONWebKey{Algorithm: "EdDSA", Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}}
	i.publish(object{"kty": "future"}, i.Public(), rsaKey.Public(), edKey.Public())
	verifier := i.jwt(verify.JWTConfig{ClockSkew: 10 * time.Second})
	for _, tc := range []struct{ name, token, user, scopes string }{
		{"ECDSA", i.token(object{"scope": "read  write"}), "user-1", "read write"},
		{"RSA", rsaKey.token(nil), "user-1", "read"},
		{"EdDSA without a key id", edKey.token(nil), "user-1", "read"},
		{"no type", i.sign(nil, goodClaims()), "user-1", "read"},
		{"scp array", i.token(object{"scope": nil, "scp": []string{"a", "b"}}), "user-1", "a b"},
		{"several audiences", i.token(object{"aud": []string{"other", "HTTPS://MCP.test:443/mcp"}}), "user-1", "read"},
		{"client on its own", i.token(object{"sub": nil, "client_id": "cron"}), "client:cron", "read"},
		{"issuer's clock is fast", i.token(object{"nbf": in(30 * time.Second)}), "user-1", "read"},
		{"expired within the skew", i.token(object{"exp": in(-time.Second)}), "user-1", "read"},
	} {
		info, err := verifier(t.Context(), tc.token, nil)
		if err != nil || info.UserID != tc.user || !slices.Equal(info.Scopes, strings.Fields(tc.scopes)) || info.Extra["iss"] != issuerURL {
			t.Errorf("%s: got %+v, %v", tc.name, info, err)
		}
	}
}

func TestJWTRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		secret := key{jose.JSONWebKey{KeyID: "secret", Algorithm: "HS256", Key: make([]byte, 32)}}
		weak := key{jose.JSONWebKey{KeyID: "weak", Algorithm: "RS256", Key: must(rsa.GenerateKey(rand.Reader, 1024))}}
		forEncryption, stranger := newKey("enc"), newKey("stranger")
		forEncryption.Use = "enc"
		i.publish(i.Public(), secret.JSONWebKey, weak.Public(), forEncryption.Public())
		verifier := i.jwt(verify.JWTConfig{})
		for _, tc := range []struct{ name, token, reason string }{
			{"opaque", "opaque-token", "well-formed"},
			{"huge", strings.Repeat("a", 1<<20), "longer than"},
			{"unsigned", unsigned(object{}, goodClaims()), "algorithm"},
			{"symmetric", secret.token(nil), "algorithm"},
			{"weak key", weak.token(nil), "not signed"},
			{"encryption key", forEncryption.token(nil), "not signed"},
			{"known id, other key", newKey("first").token(nil), "not signed"},
			{"brings its own key", stranger.sign(object{"jwk": stranger.Public()}, goodClaims()), "not signed"},
			{"unknown critical header", i.sign(object{"crit": []string{"x"}, "x": 1}, goodClaims()), "not signed"},
			{"another kind of JWT", i.sign(object{"typ": "oauth-id-jag+jwt"}, goodClaims()), "type"},
			{"issuer with a slash", i.token(object{"iss": issuerURL + "/"}), "issuer"},
			{"no audience", i.token(object{"aud": nil, "AUD": audience}), "audience"},
			{"audience is a prefix", i.token(object{"aud": serverURL}), "audience"},
			{"no expiry", i.token(object{"exp": nil}), "no expiry"},
			{"expires now", i.token(object{"exp": in(0)}), "expired"},
			{"too early", i.token(object{"nbf": in(time.Hour)}), "not valid yet"},
			{"nobody's", i.token(object{"sub": nil}), "no subject"},
			{"numeric subject", i.token(object{"sub": 7}), "malformed"},
			{"bound to a key", i.token(stranger.binding()), "bound"},
			{"bound to a certificate", i.token(object{"cnf": object{"x5t#S256": "x"}}), "bound"},
		} {
			_, err := verifier(t.Context(), tc.token, nil)
			if !errors.Is(err, auth.ErrInvalidToken) || !strings.Contains(err.Error(), tc.reason) || strings.Contains(err.Error(), tc.token) {
				t.Errorf("%s: got %v, want an invalid token with %q", tc.name, err, tc.reason)
			}
		}
		expect(t, i.jwt(verify.JWTConfig{Algorithms: []string{"RS256"}}), "other algorithm", i.token(nil), "refused")
		strict := i.jwt(verify.JWTConfig{RequireAccessTokenType: true})
		expect(t, strict, "type JWT", i.sign(object{"typ": "JWT"}, goodClaims()), "refused")
		expect(t, strict, "full media type", i.sign(object{"typ": "application/at+JWT"}, goodClaims()), "accepted")
	})
}

func TestKeyRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, next := newIssuer(), newKey("next")
		verifier := i.jwt(verify.JWTConfig{})
		expect(t, verifier, "first key", i.token(nil), "accepted")
		i.publish(i.Public(), next.Public())
		expect(t, verifier, "new key, right after a fetch", next.token(nil), "accepted")
		i.publish(next.Public())
		expect(t, verifier, "withdrawn key, still cached", i.token(nil), "accepted")
		if n := i.count(keysURL); n != 2 {
			t.Errorf("%d fetches, want 2", n)
		}
		time.Sleep(5 * time.Minute)
		expect(t, verifier, "withdrawn key", i.token(nil), "refused")
		reused := newKey("next")
		i.publish(reused.Public())
		expect(t, verifier, "new key under an old id", reused.token(nil), "accepted")
	})
}

func TestUnknownKeysCauseOneFetchASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, forged := newIssuer(), newKey("forged").token(nil)
		verifier := i.jwt(verify.JWTConfig{})
		expect(t, verifier, "good token", i.token(nil), "accepted")
		start := time.Now()
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				for range 3 {
					expect(t, verifier, "forged token", forged, "refused")
				}
			})
		}
		synctest.Wait()
		expect(t, verifier, "good token meanwhile", i.token(nil), "accepted")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a good token waited %v", waited)
		}
		callers.Wait()
		if n, took := i.count(keysURL)-1, time.Since(start); n != 3 || took != 3*time.Second {
			t.Errorf("%d fetches in %v, want 3 in 3s", n, took)
		}
	})
}

func TestKeysOutliveAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		verifier := i.jwt(verify.JWTConfig{})
		expect(t, verifier, "before", i.token(nil), "accepted")
		i.route(keysURL, stall)
		time.Sleep(10 * time.Minute)
		expect(t, verifier, "first in the outage", i.token(nil), "accepted")
		start := time.Now()
		expect(t, verifier, "second in the outage", i.token(nil), "accepted")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("waited %v for an issuer known to be down", waited)
		}
		expect(t, verifier, "unknown key", newKey("next").token(nil), "failed")
		time.Sleep(time.Hour)
		expect(t, verifier, "an hour on", i.token(nil), "failed")
		i.publish(i.Public())
		expect(t, verifier, "after", i.token(nil), "accepted")
	})
}

func TestCallerWhoLeavesFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		i.route(keysURL, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(3 * time.Second)
			reply(object{"keys": []any{i.Public()}})(w, r)
		})
		verifier, start := i.jwt(verify.JWTConfig{}), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := verifier(ctx, i.token(nil), nil); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		expect(t, verifier, "next caller", i.token(nil), "accepted")
		if n := i.count(keysURL); n != 1 {
			t.Errorf("%d fetches, want 1", n)
		}
	})
}

func TestBrokenIssuerIsLoggedAndAnswered503(t *testing.T) {
	const plainURL = "http://issuer.test/keys"
	for _, tc := range []struct {
		url     string
		handler http.HandlerFunc
		cause   string
	}{
		{metadataURL, reply(object{"issuer": "https://other.test", "jwks_uri": keysURL}), "describes the issuer"},
		{metadataURL, reply(object{"issuer": issuerURL}), "has no jwks_uri"},
		{metadataURL, reply(object{"issuer": issuerURL, "jwks_uri": plainURL}), "AllowHTTP"},
		{keysURL, http.RedirectHandler(plainURL, http.StatusFound).ServeHTTP, "AllowHTTP"},
		{keysURL, http.RedirectHandler(keysURL, http.StatusFound).ServeHTTP, "redirects"},
		{keysURL, down, "answered 502"},
		{keysURL, reply(object{}), "has no"},
		{keysURL, reply(object{"keys": make([]object, 101)}), "more than 100 keys"},
		{keysURL, reply(strings.Repeat("a", 2<<20)), "exceeds 1048576 bytes"},
	} {
		i := newIssuer()
		i.route(tc.url, tc.handler)
		var log bytes.Buffer
		verifier := i.jwt(verify.JWTConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		w := post(auth.RequireBearerToken(verifier, nil)(noContent), "Authorization", "Bearer "+i.token(nil))
		if w.Code != http.StatusServiceUnavailable || strings.Contains(w.Body.String(), "issuer.test") || !strings.Contains(log.String(), tc.cause) || i.count(plainURL) > 0 {
			t.Errorf("%s: got %d %q, and logged %s", tc.cause, w.Code, w.Body, &log)
		}
	}
}

func TestJWTConfig(t *testing.T) {
	for _, tc := range []struct {
		config verify.JWTConfig
		says   string // empty if it is fine
	}{
		{verify.JWTConfig{Issuer: issuerURL}, "Audience"},
		{verify.JWTConfig{Issuer: "issuer.test", Audience: audience}, "not an http or https URL"},
		{verify.JWTConfig{Issuer: "a name", JWKSURL: keysURL, Audience: audience}, ""},
		{verify.JWTConfig{Issuer: "http://issuer.test", Audience: audience}, "AllowHTTP"},
		{verify.JWTConfig{Issuer: "http://issuer.test", Audience: audience, AllowHTTP: true}, ""},
		{verify.JWTConfig{Issuer: "http://[::1]:9000", Audience: audience}, ""},
		{verify.JWTConfig{Issuer: issuerURL, Audience: audience, Algorithms: []string{"HS256"}}, "HS256"},
	} {
		if _, err := verify.JWT(&tc.config); (err == nil) != (tc.says == "") || err != nil && !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%+v: got %v, want %q", tc.config, err, tc.says)
		}
	}
}

// FuzzJWT checks that no token passes unless the issuer signed it.
func FuzzJWT(f *testing.F) {
	forger := newKey("first")
	f.Add(forger.token(nil))
	f.Add(forger.sign(object{"jwk": forger.Public()}, goodClaims()))
	f.Add(unsigned(object{}, goodClaims()))
	f.Fuzz(func(t *testing.T, token string) {
		expect(t, newIssuer().jwt(verify.JWTConfig{JWKSURL: keysURL}), token, token, "refused")
	})
}

// FuzzIssuerDocuments has the issuer serve anything as its metadata and its keys. The
// token's key is in neither.
func FuzzIssuerDocuments(f *testing.F) {
	token, other := newKey("first").token(object{"exp": int64(1) << 32}), newKey("first")
	f.Add(must(json.Marshal(object{"issuer": issuerURL, "jwks_uri": keysURL})), must(json.Marshal(object{"keys": []any{other.Public()}})))
	f.Add([]byte(`{"issuer":{},"jwks_uri":7}`), []byte(`{"keys":[null,{"kty":"RSA","n":"","e":""}]}`))
	f.Fuzz(func(t *testing.T, metadata, keys []byte) {
		i := newIssuer()
		i.route(metadataURL, func(w http.ResponseWriter, _ *http.Request) { must(w.Write(metadata)) })
		i.route(keysURL, func(w http.ResponseWriter, _ *http.Request) { must(w.Write(keys)) })
		if verdict(t, i.jwt(verify.JWTConfig{Logger: slog.New(slog.DiscardHandler)}), token) == "accepted" {
			t.Error("the token was accepted")
		}
	})
}
