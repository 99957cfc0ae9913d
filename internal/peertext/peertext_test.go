package peertext_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay-mcp/belay/internal/peertext"
)

func FuzzClip(f *testing.F) {
	for _, seed := range []string{"", "add", "\xff", strings.Repeat("€", 100), strings.Repeat("a\xff", 128)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := peertext.Clip(s)
		if !utf8.ValidString(got) || len(got) > peertext.Longest+len("…") {
			t.Errorf("Clip(%q) = %q", s, got)
		}
		if utf8.ValidString(s) && len(s) <= peertext.Longest && got != s {
			t.Errorf("Clip(%q) = %q, want it unchanged", s, got)
		}
	})
}

func TestSecretsAreTakenOutOfURLs(t *testing.T) {
	for text, want := range map[string]string{
		"https://user:p@ss@example.com/a?key=1":  "https://example.com/a",
		"db://example.com#token":                 "db://example.com",
		`Get "https://example.com/?key=1": why?`: `Get "https://example.com/": why?`,
		"http://u@a.test and http://b.test?k":    "http://a.test and http://b.test",
	} {
		if got := peertext.BareURLs(text); got != want {
			t.Errorf("BareURLs(%q) = %q, want %q", text, got, want)
		}
	}
	if got := peertext.BareURI("urn:a b?key=1\n2"); got != "urn:a b" {
		t.Errorf("a malformed URI became %q", got)
	}
}

func TestFingerprintNamesAnIDAndHidesIt(t *testing.T) {
	for id, want := range map[string]string{"": "", "abc": "ba7816bf8f01"} { // the start of its SHA-256
		if got := peertext.Fingerprint(id); got != want {
			t.Errorf("Fingerprint(%q) = %q, want %q", id, got, want)
		}
	}
}
