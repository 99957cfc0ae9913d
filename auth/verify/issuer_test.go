package verify_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/goleak"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/verify"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	issuerURL = "https://issuer.test/tenant"
	serverURL = "https://mcp.test"
	audience  = serverURL + "/mcp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// object is a JSON object. In changes to one, nil removes a member.
type object map[string]any

func (o object) with(changes object) object {
	changed := maps.Clone(o)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_ string, v any) bool { return v == nil })
	return changed
}

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

func goodClaims() object {
	return object{"iss": issuerURL, "aud": audience, "sub": "user-1", "scope": "read", "exp": in(24 * time.Hour)}
}

type key struct{ jose.JSONWebKey }

func newKey(id string) key {
	return key{jose.JSONWebKey{KeyID: id, Algorithm: "ES256", Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}}
}

func (k key) sign(header, claims object) string {
	opts := &jose.SignerOptions{}
	for name, value := range header {
		opts.WithHeader(jose.HeaderKey(name), value)
	}
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(k.Algorithm), Key: k.JSONWebKey}, opts))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

func (k key) token(changes object) string {
	return k.sign(object{"typ": "at+jwt"}, goodClaims().with(changes))
}

// binding is the claim that binds a token to k.
func (k key) binding() object {
	return object{"cnf": object{"jkt": encode(must(k.Thumbprint(crypto.SHA256)))}}
}

func proofClaims(token string) object {
	hash := sha256.Sum256([]byte(token))
	return object{"jti": rand.Text(), "htm": "POST", "htu": audience, "iat": in(0), "ath": encode(hash[:])}
}

func (k key) proof(token string, changes object) string {
	return k.sign(object{"typ": "dpop+jwt", "jwk": k.Public()}, proofClaims(token).with(changes))
}

func unsigned(header, claims object) string {
	return encode(must(json.Marshal(header.with(object{"alg": "none"})))) + "." + encode(must(json.Marshal(claims))) + "."
}

// An issuer is an authorization server reached without a network, so that tests
// can run in virtual time.
type issuer struct {
	key // the first that it publishes

	mu       sync.Mutex
	routes   map[string]http.HandlerFunc // by URL
	requests map[string]int
}

const (
	metadataURL      = issuerURL + "/.well-known/openid-configuration"
	keysURL          = issuerURL + "/keys"
	introspectionURL = issuerURL + "/introspect"
)

func newIssuer() *issuer {
	i := &issuer{key: newKey("first"), routes: map[string]http.HandlerFunc{}, requests: map[string]int{}}
	i.route(metadataURL, reply(object{"issuer": issuerURL, "jwks_uri": keysURL, "introspection_endpoint": introspectionURL}))
	i.publish(i.Public())
	return i
}

func reply(body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { must(w.Write(must(json.Marshal(body)))) }
}

func down(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (i *issuer) route(url string, handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.routes[url] = handler
}

func (i *issuer) publish(keys ...any) { i.route(keysURL, reply(object{"keys": keys})) }

func (i *issuer) count(url string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests[url]
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	i.mu.Lock()
	i.requests[r.URL.String()]++
	handler := i.routes[r.URL.String()]
	i.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	w := httptest.NewRecorder()
	handler(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (i *issuer) jwt(config verify.JWTConfig) auth.TokenVerifier {
	config.Issuer, config.Audience, config.HTTPClient = issuerURL, audience, &http.Client{Transport: i}
	return must(verify.JWT(&config))
}

// verdict sorts a verifier's answer into "accepted", "refused" and "failed".
func verdict(t *testing.T, verifier auth.TokenVerifier, token string) string {
	switch _, err := verifier(t.Context(), token, nil); {
	case err == nil:
		return "accepted"
	case errors.Is(err, auth.ErrInvalidToken):
		return "refused"
	}
	return "failed"
}

func expect(t *testing.T, verifier auth.TokenVerifier, what, token, want string) {
	t.Helper()
	if got := verdict(t, verifier, token); got != want {
		t.Errorf("%s: %s, want %s", what, got, want)
	}
}

func serve(h http.Handler, req *http.Request, header ...string) *httptest.ResponseRecorder {
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	return w
}

func post(h http.Handler, header ...string) *httptest.ResponseRecorder {
	return serve(h, httptest.NewRequest(http.MethodPost, audience, nil), header...)
}

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
