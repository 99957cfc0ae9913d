//go:build unix

package main

import (
	"bufio"
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// newIssuer serves the metadata and key of an authorization server, and signs a token.
func newIssuer(t *testing.T) (url, token string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		self := "http://" + req.Host
		var body any = map[string]string{"issuer": self, "jwks_uri": self + "/keys"}
		if req.URL.Path == "/keys" {
			body = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}}
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(body); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(site.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	must(t, err)
	token, err = jwt.Signed(signer).Claims(map[string]any{
		"iss": site.URL, "aud": publicURL, "sub": "user", "scope": scopeReports, "exp": time.Now().Add(time.Hour).Unix(),
	}).Serialize()
	must(t, err)
	return site.URL, token
}

// A process is the example, running as a program.
type process struct {
	*exec.Cmd
	address string
	exited  chan struct{} // closed when its log has ended; the rest may be read then
	log     []logLine
	err     error
}

type logLine struct{ Level, Msg, Address, Title string }

// start returns when the process is serving. It is told of each report that is begun.
func start(t *testing.T, issuer string, begun func(title string)) *process {
	self, err := os.Executable()
	must(t, err)
	p := &process{exited: make(chan struct{})}
	p.Cmd = exec.CommandContext(t.Context(), self, "-listen=127.0.0.1:0", "-debug=127.0.0.1:0",
		"-issuer="+issuer, "-url="+publicURL, "-per-second=10000", "-grace=1h")
	p.Env = append(os.Environ(), childEnv+"=example", "GORACE=atexit_sleep_ms=0")
	stderr, err := p.StderrPipe()
	must(t, err)
	must(t, p.Start())
	t.Cleanup(func() { <-p.exited })

	serving := make(chan string, 1)
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			var line logLine
			if json.Unmarshal(lines.Bytes(), &line) != nil || line.Level != "INFO" {
				t.Errorf("the server logged: %s", lines.Bytes())
			}
			p.log = append(p.log, line)
			switch line.Msg {
			case "serving":
				serving <- line.Address
			case "building a report":
				begun(line.Title)
			}
		}
		p.err = p.Wait()
	}()
	select {
	case p.address = <-serving:
	case <-p.exited:
		t.Fatalf("the server did not start: %v", p.err)
	}
	return p
}
