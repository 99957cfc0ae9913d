package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestShimIsCurrent(t *testing.T) {
	const shim = "../.."
	for _, pkg := range packages {
		want, err := generate(filepath.Join(shim, ".."), pkg)
		if err != nil {
			t.Fatalf("%s: %v", pkg, err)
		}
		got, err := os.ReadFile(filepath.Join(shim, pkg, outputFile))
		if err != nil {
			t.Fatal(err)
		}
		// Git may have checked the file out with CRLF.
		if !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
			t.Errorf("shim/%s is stale: run `go -C shim generate`", pkg)
		}
	}
}

func generateFrom(t *testing.T, decls string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "p.go"), []byte("package p\n"+decls), 0o644); err != nil {
		t.Fatal(err)
	}
	text, err := generate(dir, ".")
	return string(text), err
}

func TestForwarding(t *testing.T) {
	for _, test := range []struct{ name, decls, want string }{
		{"constant", "const (A = iota; B)", "const B = belay.B"},
		{"variable", "var A, B int", "var B = belay.B"},
		{"generic type", "type T[K comparable, V any] map[K]V", "type T[K comparable, V any] = belay.T[K, V]"},
		{"variadic", "func F(a, b int, c ...string) {}", "\tbelay.F(a, b, c...)"},
		{"blank parameter", "func F(a, _ int) {}", "belay.F(a, arg1)"},
		{"unnamed parameters", "func F(int, string) {}", "belay.F(arg0, arg1)"},
		{"named results", "func F() (a, b int) { return }", "func F() (int, int) {\n\treturn belay.F()"},
		{"renamed import", `import h "net/http"; func F(h.Handler) {}`, `h "net/http"`},
		{"unexported constraint", "type ptr[T any] interface{ *T }; func F[P ptr[T], T any]() {}", "type ptr[T any] interface{ *T }"},
		{"deprecation", "// F is old.\n//\n// Deprecated: use\n// G.\nfunc F() {}", "//\n// Deprecated: use\n// G.\nfunc F"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := generateFrom(t, test.decls)
			if err != nil || !strings.Contains(got, test.want) {
				t.Errorf("got error %v and\n%s\nwant it to contain\n%s", err, got, test.want)
			}
		})
	}
}

func TestSignaturesThatCannotBeForwarded(t *testing.T) {
	for decls, want := range map[string]string{
		"type t int; func F(t) {}":                         "F mentions the unexported t",
		"type t interface{}; func F() t { return nil }":    "F mentions the unexported t",
		`import "a.example/internal/x"; func F(x.T) {}`:    "another module cannot import",
		`import "math/rand/v2"; func F(rand.Source) {}`:    "needs an explicit name",
		`import belay "net/http"; func F(belay.Client) {}`: "uses the name belay",
	} {
		if _, err := generateFrom(t, decls); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", decls, err, want)
		}
	}
}
