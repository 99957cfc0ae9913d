package verify_test

import (
	"log"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/auth/verify"
)

func (i *issuer) introspection(cacheTTL time.Duration) auth.TokenVerifier {
	return must(verify.Introspection(&verify.IntrospectionConfig{
		Issuer: issuerURL, Audience: audience, ClientID: "mcp:server", ClientSecret: "s e+cret",
		CacheTTL: cacheTTL, HTTPClient: &http.Client{Transport: i},
	}))
}

func active(changes object) http.HandlerFunc {
	return reply(goodClaims().with(object{"active": true}).with(changes))
}

func TestIntrospectionRequest(t *testing.T) {
	i := newIssuer()
	i.route(introspectionURL, func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if token := r.PostFormValue("token"); id != "mcp%3Aserver" || secret != "s+e%2Bcret" || token != "a&b=" {
			t.Errorf("asked about %q as %q with %q", token, id, secret)
		}
		active(object{"sub": nil, "username": "user-2", "client_id": "app"})(w, r)
	})
	info, err := i.introspection(0)(t.Context(), "a&b=", nil)
	if err != nil || info.UserID != "username:user-2" || info.Scopes[0] != "read" || info.Expiration.IsZero() {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestIntrospectionAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const elsewhere = "https://other.test/introspect"
		i := newIssuer()
		i.route(elsewhere, active(nil))
		verifier := i.introspection(0)
		for _, tc := range []struct {
			name    string
			handler http.HandlerFunc
			want    string
		}{
			{"active", active(object{"token_type": "Bearer"}), "accepted"},
			{"no issuer", active(object{"iss": nil}), "accepted"},
			{"inactive", reply(object{"active": false}), "refused"},
			{"not said to be active", reply(goodClaims()), "refused"},
			{"other issuer", active(object{"iss": "https://other.test"}), "refused"},
			{"other audience", active(object{"aud": "https://other.test"}), "refused"},
			{"no audience", active(object{"aud": nil}), "refused"},
			{"expired", active(object{"exp": in(-time.Second)}), "refused"},
			{"refresh token", active(object{"token_type": "Bearer", "token_use": "refresh_token"}), "refused"},
			{"bound to a key", active(i.binding()), "refused"},
			{"not an object", reply("yes"), "failed"},
			{"down", down, "failed"},
			{"stalled", stall, "failed"},
			{"redirected", http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP, "failed"},
		} {
			i.route(introspectionURL, tc.handler)
			expect(t, verifier, tc.name, "token", tc.want)
		}
		if i.count(elsewhere) != 0 || i.count(metadataURL) != 1 {
			t.Errorf("requests: %v", i.requests)
		}
	})
}

func TestIntrospectionCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		verifier := i.introspection(time.Minute)
		i.route(introspectionURL, active(nil))
		expect(t, verifier, "active", "long", "accepted")
		i.route(introspectionURL, active(object{"exp": in(10 * time.Second)}))
		expect(t, verifier, "active", "short", "accepted")

		i.route(introspectionURL, reply(object{"active": false}))
		time.Sleep(30 * time.Second)
		expect(t, verifier, "revoked but cached", "long", "accepted")
		expect(t, verifier, "cached but expired", "short", "refused")
		expect(t, verifier, "never seen", "other", "refused")
		time.Sleep(30 * time.Second)
		expect(t, verifier, "revoked", "long", "refused")
	})
}

func TestIntrospectionCacheIsBounded(t *testing.T) {
	i := newIssuer()
	verifier := i.introspection(time.Hour)
	padding := []byte(strings.Repeat(" ", 1_000_000))
	i.route(introspectionURL, func(w http.ResponseWriter, r *http.Request) {
		active(nil)(w, r)
		must(w.Write(padding))
	})
	const tokens = 17 // one more than fit
	for n := range 2 * tokens {
		expect(t, verifier, "active", strconv.Itoa(n%tokens), "accepted")
		if i.count(introspectionURL) > tokens {
			return
		}
	}
	t.Error("17 MB of answers were all kept")
}

func TestOutageIsLoggedByDefaultOnceASecond(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // where slog.Default writes
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		i.route(introspectionURL, down)
		verifier := i.introspection(0)
		for range 11 {
			expect(t, verifier, "down", "token", "failed")
			time.Sleep(100 * time.Millisecond)
		}
	})
	if text := logged.String(); strings.Count(text, "answered 502") != 2 || !strings.Contains(text, "omitted=9") {
		t.Errorf("logged:\n%s", text)
	}
}

func FuzzIntrospection(f *testing.F) {
	f.Add(`{"active":true,"aud":["` + audience + `"],"sub":"a","scope":["b"],"exp":1e10}`)
	f.Add(`{"active":false,"active":true,"cnf":{"jkt":[]}}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, answer string) {
		i := newIssuer()
		i.route(introspectionURL, func(w http.ResponseWriter, _ *http.Request) { must(w.Write([]byte(answer))) })
		if info, err := i.introspection(0)(t.Context(), "token", nil); err == nil && (info.UserID == "" || info.Extra["active"] != true) {
			t.Errorf("accepted %+v", info)
		}
	})
}
