package verify_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/verify"
)

// A holder is a client with a token bound to its key.
type holder struct {
	key
	issuer *issuer
	bound  string
}

func newHolder() *holder {
	h := &holder{key: newKey(""), issuer: newIssuer()}
	h.bound = h.issuer.token(h.binding())
	return h
}

func (h *holder) server(config verify.DPoPConfig) http.Handler {
	config.BaseURL, config.Algorithms = serverURL, []string{"ES256"}
	return must(verify.RequireDPoP(h.issuer.jwt(verify.JWTConfig{}), &config))(noContent)
}

func (h *holder) send(server http.Handler, proof string) *httptest.ResponseRecorder {
	return post(server, "Authorization", "DPoP "+h.bound, "DPoP", proof)
}

func expectReply(t *testing.T, what string, w *httptest.ResponseRecorder, status int, challenges ...string) {
	t.Helper()
	if got := w.Header().Values("WWW-Authenticate"); w.Code != status || !slices.Equal(got, challenges) {
		t.Errorf("%s: got %d %q (%s), want %d %q", what, w.Code, got, w.Body, status, challenges)
	}
}

const (
	badProof   = `DPoP error="invalid_dpop_proof", algs="ES256"`
	badToken   = `DPoP error="invalid_token", algs="ES256"`
	needsNonce = `DPoP error="use_dpop_nonce", algs="ES256"`
)

func TestDPoPProofs(t *testing.T) {
	h := newHolder()
	server := h.server(verify.DPoPConfig{})
	expectReply(t, "good", h.send(server, h.proof(h.bound, nil)), 204)
	expectReply(t, "equivalent URL", h.send(server, h.proof(h.bound, object{"htu": "https://MCP.test:443/mcp?a#b"})), 204)

	header := object{"typ": "dpop+jwt", "jwk": h.Public()}
	for _, tc := range []struct{ name, proof, reason string }{
		{"empty", "", "well-formed"},
		{"huge", h.proof(h.bound, object{"jti": strings.Repeat("a", 9000)}), "longer than"},
		{"unsigned", unsigned(header, proofClaims(h.bound)), "algorithm"},
		{"wrong type", h.sign(header.with(object{"typ": "JWT"}), proofClaims(h.bound)), "type"},
		{"no key", h.sign(header.with(object{"jwk": nil}), proofClaims(h.bound)), "jwk"},
		{"private key", h.sign(header.with(object{"jwk": h.JSONWebKey}), proofClaims(h.bound)), "well-formed"},
		{"signed by another", newKey("").sign(header, proofClaims(h.bound)), "not signed"},
		{"no id", h.proof(h.bound, object{"jti": nil}), "jti"},
		{"other method", h.proof(h.bound, object{"htm": "GET"}), "htm"},
		{"other path", h.proof(h.bound, object{"htu": serverURL + "/other"}), "htu"},
		{"other server", h.proof(h.bound, object{"htu": "https://other.test/mcp"}), "htu"},
		{"other token", h.proof("other", nil), "ath"},
		{"undated", h.proof(h.bound, object{"iat": nil}), "iat"},
		{"old", h.proof(h.bound, object{"iat": in(-2 * time.Minute)}), "iat"},
		{"made in advance", h.proof(h.bound, object{"iat": in(2 * time.Minute)}), "iat"},
	} {
		w := h.send(server, tc.proof)
		expectReply(t, tc.name, w, 401, badProof)
		if !strings.Contains(w.Body.String(), tc.reason) {
			t.Errorf("%s: %q does not mention %q", tc.name, w.Body, tc.reason)
		}
	}
	authorization, proof := "DPoP "+h.bound, h.proof(h.bound, nil)
	expectReply(t, "no proof", post(server, "Authorization", authorization), 401, badProof)
	expectReply(t, "two proofs", post(server, "Authorization", authorization, "DPoP", proof, "DPoP", proof), 401, badProof)
	expectReply(t, "two tokens", post(server, "Authorization", authorization, "Authorization", "Bearer x", "DPoP", proof), 400)
	expectReply(t, "another's key", h.send(server, newKey("").proof(h.bound, nil)), 401, badToken)
	unbound := h.issuer.token(nil)
	expectReply(t, "unbound token", post(server, "Authorization", "DPoP "+unbound, "DPoP", h.proof(unbound, nil)), 401, badToken)
	expectReply(t, "bearer", post(server, "Authorization", "Bearer "+unbound), 401, `DPoP algs="ES256"`)
}

func TestDPoPBesideBearer(t *testing.T) {
	h := newHolder()
	config := verify.DPoPConfig{AllowBearer: true}
	config.Scopes = []string{"read"}
	server := h.server(config)
	const offer = `DPoP scope="read", algs="ES256"`
	expectReply(t, "nothing", post(server), 401, `Bearer scope="read"`, offer)
	expectReply(t, "bearer", post(server, "Authorization", "Bearer "+h.issuer.token(nil)), 204)
	expectReply(t, "DPoP", h.send(server, h.proof(h.bound, nil)), 204)
	expectReply(t, "downgrade", post(server, "Authorization", "Bearer "+h.bound), 401, `Bearer error="invalid_token", scope="read"`, offer)

	custom := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour), Extra: map[string]any{"cnf": map[string]any{"jkt": "x"}}}, nil
	}
	server = must(verify.RequireDPoP(custom, &verify.DPoPConfig{BaseURL: serverURL, AllowBearer: true}))(noContent)
	if w := post(server, "Authorization", "Bearer x"); w.Code != http.StatusUnauthorized {
		t.Errorf("downgrade past a custom verifier: got %d", w.Code)
	}
}

func TestProofIsNeverAcceptedTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHolder()
		server := h.server(verify.DPoPConfig{})
		// Each proof is acceptable for as long as any can be, and they straddle
		// the moments at which old ones are forgotten.
		var used []string
		for range 16 {
			proof := h.proof(h.bound, object{"iat": in(59 * time.Second)})
			var admitted atomic.Int32
			var senders sync.WaitGroup
			for range 4 {
				senders.Go(func() {
					if h.send(server, proof).Code == http.StatusNoContent {
						admitted.Add(1)
					}
				})
			}
			senders.Wait()
			if n := admitted.Load(); n != 1 {
				t.Fatalf("one proof was admitted %d times", n)
			}
			used = append(used, proof)
			time.Sleep(23 * time.Second)
			for _, proof := range used {
				expectReply(t, "replay", h.send(server, proof), 401, badProof)
			}
		}
	})
}

func TestFullRecordRefusesUntilProofsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHolder()
		server := h.server(verify.DPoPConfig{MaxProofs: 1, MaxProofsPerUser: -1})
		expectReply(t, "takes no room", h.send(server, newKey("").proof(h.bound, nil)), 401, badToken)
		expectReply(t, "first", h.send(server, h.proof(h.bound, nil)), 204)
		expectReply(t, "second", h.send(server, h.proof(h.bound, nil)), 503)
		time.Sleep(4 * time.Minute)
		expectReply(t, "later", h.send(server, h.proof(h.bound, nil)), 204)
	})
}

// another returns a holder with a new key, and a token for user from the same issuer.
func (h *holder) another(user string) *holder {
	other := &holder{key: newKey(""), issuer: h.issuer}
	other.bound = h.issuer.token(other.binding().with(object{"sub": user}))
	return other
}

func TestOneUserCannotFillTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		greedy := newHolder()
		server := greedy.server(verify.DPoPConfig{MaxProofs: 40})
		call := func(h *holder) *httptest.ResponseRecorder { return h.send(server, h.proof(h.bound, nil)) }
		first := greedy.proof(greedy.bound, nil)
		expectReply(t, "first", greedy.send(server, first), 204)
		expectReply(t, "a replay takes no room", greedy.send(server, first), 401, badProof)
		time.Sleep(2 * time.Minute)
		expectReply(t, "second", call(greedy), 204)
		for range 40 {
			expectReply(t, "past a twentieth", call(greedy), 429)
		}
		w := call(greedy.another("user-1"))
		expectReply(t, "with a new key and token", w, 429)
		if w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "MaxProofsPerUser") {
			t.Errorf("the refusal is %v %q", w.Header(), w.Body)
		}
		expectReply(t, "another user", call(greedy.another("user-2")), 204)
		time.Sleep(2 * time.Minute)
		expectReply(t, "once the first has aged", call(greedy), 204)
	})
}

func TestHoldersWithoutUserIDHaveAShareEach(t *testing.T) {
	first := newHolder()
	verifier := first.issuer.jwt(verify.JWTConfig{})
	anonymous := func(ctx context.Context, token string, r *http.Request) (*auth.TokenInfo, error) {
		info := must(verifier(ctx, token, r))
		info.UserID = ""
		return info, nil
	}
	server := must(verify.RequireDPoP(anonymous, &verify.DPoPConfig{BaseURL: serverURL, MaxProofs: -1, MaxProofsPerUser: 1}))(noContent)
	for _, h := range []*holder{first, first.another("user-1")} {
		expectReply(t, "within its share", h.send(server, h.proof(h.bound, nil)), 204)
		expectReply(t, "past it", h.send(server, h.proof(h.bound, nil)), 429)
	}
}

func TestReplicasShareARecord(t *testing.T) {
	h, issued := newHolder(), in(0)
	seen := map[string]bool{}
	var outage error
	config := verify.DPoPConfig{RecordProof: func(ctx context.Context, id string, until time.Time) (bool, error) {
		if user := auth.TokenInfoFromContext(ctx).UserID; user != "user-1" {
			t.Errorf("the record is told that the user is %q", user)
		}
		if until.Unix() != issued+60 {
			t.Errorf("a proof of %d is to be kept until %d", issued, until.Unix())
		}
		defer func() { seen[id] = true }()
		return !seen[id], outage
	}}
	proof := h.proof(h.bound, object{"iat": issued})
	expectReply(t, "one replica", h.send(h.server(config), proof), 204)
	expectReply(t, "another", h.send(h.server(config), proof), 401, badProof)
	outage = errors.New("store is down")
	expectReply(t, "outage", h.send(h.server(config), h.proof(h.bound, object{"iat": issued})), 503)
}

func TestNonces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHolder()
		config := verify.DPoPConfig{NonceKey: []byte(strings.Repeat("a", 32))}
		server := h.server(config)
		w := h.send(server, h.proof(h.bound, nil))
		expectReply(t, "no nonce", w, 401, needsNonce)
		first := object{"nonce": w.Header().Get("DPoP-Nonce")}
		expectReply(t, "with the nonce", h.send(server, h.proof(h.bound, first)), 204)
		expectReply(t, "on a replica", h.send(h.server(config), h.proof(h.bound, first)), 204)
		stranger := h.server(verify.DPoPConfig{NonceKey: []byte(strings.Repeat("b", 32))})
		expectReply(t, "on another server", h.send(stranger, h.proof(h.bound, first)), 401, needsNonce)

		time.Sleep(5 * time.Minute)
		w = h.send(server, h.proof(h.bound, first))
		expectReply(t, "ageing nonce", w, 204)
		second := object{"nonce": w.Header().Get("DPoP-Nonce")}
		time.Sleep(5 * time.Minute)
		expectReply(t, "old nonce", h.send(server, h.proof(h.bound, first)), 401, needsNonce)
		expectReply(t, "its successor", h.send(server, h.proof(h.bound, second)), 204)
	})
}

func TestNilConfigIsAnError(t *testing.T) {
	_, jwt := verify.JWT(nil)
	_, introspection := verify.Introspection(nil)
	_, dpop := verify.RequireDPoP(newIssuer().jwt(verify.JWTConfig{}), nil)
	for _, err := range []error{jwt, introspection, dpop} {
		if err == nil || !strings.Contains(err.Error(), "required") {
			t.Errorf("got %v, want an error that says what is required", err)
		}
	}
}

func TestDPoPConfig(t *testing.T) {
	verifier := newIssuer().jwt(verify.JWTConfig{})
	for says, config := range map[string]verify.DPoPConfig{
		"BaseURL":  {BaseURL: "mcp.test"},
		"NonceKey": {BaseURL: serverURL, NonceKey: []byte{}},
		"none":     {BaseURL: serverURL, Algorithms: []string{"none"}},
	} {
		if _, err := verify.RequireDPoP(verifier, &config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error about %s", err, says)
		}
	}
}

// FuzzProof checks that no proof passes unless the token's holder signed it.
func FuzzProof(f *testing.F) {
	h := newHolder()
	server := h.server(verify.DPoPConfig{})
	f.Add(newKey("").proof(h.bound, nil))
	f.Add(unsigned(object{"typ": "dpop+jwt", "jwk": h.Public()}, proofClaims(h.bound)))
	f.Fuzz(func(t *testing.T, proof string) {
		if w := h.send(server, proof); w.Code != http.StatusUnauthorized {
			t.Errorf("got %d", w.Code)
		}
	})
}
