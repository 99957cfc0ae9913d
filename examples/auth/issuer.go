package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

const (
	clientID      = "notes-client"
	codeLifetime  = time.Minute
	tokenLifetime = time.Hour
)

// An issuer stands in for your authorization server. It knows one client and one
// user, and approves whatever is asked, so it must never leave loopback.
type issuer struct {
	url    string
	signer jose.Signer
	grants sync.Map // from authorization code to the url.Values of its request
}

func newIssuer(issuerURL string) (http.Handler, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	key := jose.JSONWebKey{Key: private, KeyID: rand.Text()}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("at+jwt"))
	if err != nil {
		return nil, err
	}
	i := &issuer{url: issuerURL, signer: signer}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", i.metadata)
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.token)
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	})
	return mux, nil
}

func (i *issuer) metadata(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string]any{
		"issuer":                                         i.url,
		"authorization_endpoint":                         i.url + "/authorize",
		"token_endpoint":                                 i.url + "/token",
		"jwks_uri":                                       i.url + "/keys",
		"response_types_supported":                       []string{"code"},
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          []string{"none"},
		"authorization_response_iss_parameter_supported": true,
	})
}

// authorize is where a real server would show its login and consent pages.
func (i *issuer) authorize(w http.ResponseWriter, r *http.Request) {
	request := r.URL.Query()
	callback, err := url.Parse(request.Get("redirect_uri"))
	if err != nil || callback.Hostname() != "127.0.0.1" || request.Get("client_id") != clientID {
		http.Error(w, "unknown client or redirect_uri", http.StatusBadRequest)
		return
	}
	code := rand.Text()
	i.grants.Store(code, request)
	time.AfterFunc(codeLifetime, func() { i.grants.Delete(code) })
	callback.RawQuery = url.Values{"code": {code}, "state": {request.Get("state")}, "iss": {i.url}}.Encode()
	http.Redirect(w, r, callback.String(), http.StatusFound)
}

func (i *issuer) token(w http.ResponseWriter, r *http.Request) {
	stored, _ := i.grants.LoadAndDelete(r.PostFormValue("code"))
	grant, ok := stored.(url.Values)
	if !ok || grant.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		writeJSON(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
		return
	}
	now := time.Now()
	token, err := jwt.Signed(i.signer).Claims(map[string]any{
		"iss":       i.url,
		"sub":       "demo-user",
		"aud":       grant.Get("resource"),
		"scope":     grant.Get("scope"),
		"client_id": clientID,
		"jti":       rand.Text(),
		"iat":       now.Unix(),
		"exp":       now.Add(tokenLifetime).Unix(),
	}).Serialize()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, http.StatusOK, map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": tokenLifetime.Seconds()})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Print(err)
	}
}
