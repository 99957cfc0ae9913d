package oidc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/compare/internal/node"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A provider is a running provider.mjs.
type provider struct {
	issuer string
}

func startProvider(t *testing.T, resource, tokenFormat string, tokenLifetime time.Duration) *provider {
	cmd := node.Command(t, "provider.mjs", resource, tokenFormat, strconv.Itoa(int(tokenLifetime.Seconds())))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(2*time.Minute, func() { t.Errorf("killing the provider: %v", cmd.Process.Kill()) })
	t.Cleanup(func() {
		defer watchdog.Stop()
		stdin.Close()
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("the provider ended with %v and wrote:\n%s", err, &stderr)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("reading the issuer: %v", err)
	}
	return &provider{issuer: strings.TrimSpace(line)}
}

func (p *provider) get(t *testing.T, path string, into any) {
	t.Helper()
	resp, err := http.Get(p.issuer + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(into); err != nil {
		t.Fatal(err)
	}
}

// rotateKey replaces the signing key, and withdraws the old one at once.
func (p *provider) rotateKey(t *testing.T) { p.get(t, "/test/rotate", new(struct{})) }

// revokeAccessToken leaves the token's grant, and so its refresh token, in force.
func (p *provider) revokeAccessToken(t *testing.T, token string) {
	p.get(t, "/test/revoke?"+url.Values{"token": {token}}.Encode(), new(struct{}))
}

// grants is the provider's own count of the tokens that it has issued.
type grants struct {
	Logins    int `json:"authorization_code"`
	Refreshes int `json:"refresh_token"`
}

func (p *provider) grants(t *testing.T) (g grants) {
	p.get(t, "/test/grants", &g)
	return g
}

func (p *provider) expectGrants(t *testing.T, after string, want grants) {
	t.Helper()
	if got := p.grants(t); got != want {
		t.Fatalf("after %s the provider has granted %+v, want %+v", after, got, want)
	}
}

const user = "user-1"

var loginForm = regexp.MustCompile(`(?s)<form [^>]*action="([^"]+)".*?name="prompt" value="(\w+)"`)

// fillInForms does what a user would with the provider's login and consent pages.
func fillInForms(ctx context.Context, page string) error {
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, page, nil))
	for range 3 {
		resp, err := browser.Do(req)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || resp.Request.URL.Path == "/callback" {
			return err
		}
		form := loginForm.FindStringSubmatch(string(body))
		if form == nil {
			return fmt.Errorf("%s has no form: %s", resp.Request.URL, body)
		}
		fields := url.Values{"prompt": {form[2]}, "login": {user}, "password": {"any"}}
		action := must(resp.Request.URL.Parse(form[1])).String()
		req = must(http.NewRequestWithContext(ctx, http.MethodPost, action, strings.NewReader(fields.Encode())))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return fmt.Errorf("the login at %s does not end", page)
}
