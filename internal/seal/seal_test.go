package seal_test

import (
	"bytes"
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/belay-mcp/belay/internal/seal"
)

// tokenV1 holds state under oldKey, binding and expires. It must open for good.
const (
	tokenV1 = "v1.6x8xuGTlWXQ9ptTL8EjgHE6_pH1GK51tXy9289Vm_TDMuWXOiZvyy-1mcb0QabivG-THjChofODOpU8PUM-xJYs1b8uR8deKzA"
	state   = "a state!!"
)

var (
	oldKey  = bytes.Repeat([]byte("o"), 32)
	newKey  = bytes.Repeat([]byte("n"), 48)
	binding = []byte("binding")
	expires = time.Unix(2_000_000_000, 5)
	inTime  = expires.Add(-time.Nanosecond)
)

func sealer(t testing.TB, keys ...[]byte) *seal.Sealer {
	t.Helper()
	s, err := seal.New(keys...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOpen(t *testing.T) {
	old, rotating, rotated := sealer(t, oldKey), sealer(t, newKey, oldKey), sealer(t, newKey)
	fresh := rotating.Seal([]byte(state), binding, expires)
	for name, tc := range map[string]struct {
		sealer  *seal.Sealer
		token   string
		binding []byte
		now     time.Time
		want    error
	}{
		"version 1":          {old, tokenV1, binding, inTime, nil},
		"second key opens":   {rotating, tokenV1, binding, inTime, nil},
		"first key seals":    {rotated, fresh, binding, inTime, nil},
		"dropped key":        {rotated, tokenV1, binding, inTime, seal.ErrInvalid},
		"other binding":      {rotating, fresh, nil, inTime, seal.ErrInvalid},
		"expired":            {rotating, fresh, binding, expires, seal.ErrExpired},
		"expired and forged": {old, fresh, binding, expires, seal.ErrInvalid},
		"zero expiry":        {old, old.Seal(nil, nil, time.Time{}), nil, inTime, seal.ErrExpired},
	} {
		got, err := tc.sealer.Open(tc.token, tc.binding, tc.now)
		if !errors.Is(err, tc.want) || (string(got) == state) != (tc.want == nil) {
			t.Errorf("%s: got %q, %v; want error %v", name, got, err, tc.want)
		}
	}
}

func TestTokensAreURLSafeAndDistinct(t *testing.T) {
	s := sealer(t, oldKey)
	seen := map[string]bool{}
	for range 100 {
		token := s.Seal(nil, nil, expires)
		if seen[token] || url.QueryEscape(token) != token {
			t.Fatalf("got %q", token)
		}
		seen[token] = true
	}
}

func TestOnlyOneSpellingOpens(t *testing.T) {
	s := sealer(t, oldKey)
	for i := range len(tokenV1) + 1 {
		head, tail := tokenV1[:i], tokenV1[i:]
		edits := []string{head, tail}
		for _, c := range "\r\n =+/-_.2ABQRghwx" {
			edits = append(edits, head+string(c)+tail, head+string(c)+tail[min(1, len(tail)):])
		}
		if i == len(tokenV1)-1 { // the last character has bits to spare
			edits = append(edits, head+string(tail[0]+1))
		}
		for _, token := range edits {
			if _, err := s.Open(token, binding, inTime); token != tokenV1 && !errors.Is(err, seal.ErrInvalid) {
				t.Errorf("%q: got %v", token, err)
			}
		}
	}
}

func TestNewRefusesMissingAndShortKeys(t *testing.T) {
	for _, keys := range [][][]byte{nil, {nil}, {newKey, oldKey[:31]}} {
		if _, err := seal.New(keys...); err == nil {
			t.Errorf("%q was accepted", keys)
		}
	}
}

func TestNewCopiesKeys(t *testing.T) {
	key := bytes.Clone(oldKey)
	s := sealer(t, key)
	clear(key)
	if _, err := s.Open(tokenV1, binding, inTime); err != nil {
		t.Error(err)
	}
}

func FuzzOpen(f *testing.F) {
	for _, token := range []string{tokenV1, tokenV1 + "\n", "v1.", ""} {
		f.Add(token)
	}
	s := sealer(f, newKey, oldKey)
	f.Fuzz(func(t *testing.T, token string) {
		if _, err := s.Open(token, binding, inTime); (err == nil) != (token == tokenV1) {
			t.Errorf("got %v", err)
		}
	})
}
