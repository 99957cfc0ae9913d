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
