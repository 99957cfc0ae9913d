package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	const official = "type Tool struct{ Name string `json:\"name\"`; Size int }; type Store interface{ Open() }; const Max = 1; func Add(t *Tool) {}"
	for _, tc := range []struct {
		name, old, new string
		want           string // empty if all matches
	}{
		{"same", "", "", ""},
		{"added field", "Size int", "Size int; Extra bool", ""},
		{"renamed parameter", "t *Tool", "tool *Tool", ""},
		{"missing function", "func Add", "func add", "MISSING   func mcp.Add"},
		{"other signature", "t *Tool", "t Tool", "DIFFERENT func mcp.Add"},
		{"other tag", `"name"`, `"title"`, "DIFFERENT field mcp.Tool.Name"},
		{"other value", "= 1", "= 2", "DIFFERENT const mcp.Max"},
		{"grown interface", "Open()", "Open(); Close()", "DIFFERENT type mcp.Store"},
		{"no longer comparable", "Size int", "Size int; tags []string", "want: comparable"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ref, cand := compile(t, official), compile(t, strings.Replace(official, tc.old, tc.new, 1))
			ref.describe(ref)
			cand.describe(ref)
			var out strings.Builder
			if matches := report(&out, ref, cand); matches != (tc.want == "") || !strings.Contains(out.String(), tc.want) {
				t.Errorf("matches = %t, want %q in:\n%s", matches, tc.want, &out)
			}
		})
	}
}

func compile(t *testing.T, declarations string) *api {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "mcp.go", "package mcp; "+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("mcp", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &api{pkgs: map[string]*types.Package{"mcp": pkg}, names: map[*types.TypeName]string{}, ids: map[string]*identifier{}}
}
