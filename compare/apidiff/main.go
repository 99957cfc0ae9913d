// Apidiff checks that a module offers the whole exported API of the official
// MCP Go SDK, at the version that compare/go.mod pins. In compare/, run
//
//	go run ./apidiff ..
//
// It prints what is missing or different, and exits with status 1 if anything is.
//
// An identifier is an exported constant, variable, function, type, struct
// field or method (promoted methods included). Each is reduced to a list of
// facts, and it matches when the candidate has every fact the reference has.
// So additions are fine, except methods added to an interface that users can
// implement. Aliases count as their targets, and a type is known by its public
// name wherever it is declared.
//
// Besides signatures, constant values and JSON tags, the facts cover the
// relative order of fields, comparability, value receivers, and which types
// satisfy which of the SDK's interfaces. Behaviour is not checked.
package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

const reference = "github.com/modelcontextprotocol/go-sdk"

var packages = []string{"mcp", "jsonrpc", "auth", "auth/extauth", "oauthex"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("apidiff: ")
	if len(os.Args) != 2 {
		log.Fatal("usage: apidiff MODULE-DIR")
	}
	ref, cand, err := loadBoth(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if !report(os.Stdout, ref, cand) {
		os.Exit(1)
	}
}

func loadBoth(dir string) (ref, cand *api, err error) {
	if ref, err = load(".", reference); err != nil {
		return nil, nil, err
	}
	if len(ref.broken) > 0 {
		return nil, nil, fmt.Errorf("cannot load the reference: %v", ref.broken)
	}
	module, err := goTool(dir, "list", "-m")
	if err != nil {
		return nil, nil, err
	}
	if cand, err = load(dir, strings.TrimSpace(string(module))); err != nil {
		return nil, nil, err
	}
	ref.describe(ref)
	cand.describe(ref)
	return ref, cand, nil
}

// report prints how cand differs from ref, and tells whether all matches.
func report(w io.Writer, ref, cand *api) bool {
	keys := slices.Sorted(maps.Keys(ref.ids))
	total, good := map[string]int{}, map[string]int{}
	matched := 0
	for _, k := range keys {
		want, got := ref.ids[k], cand.ids[k]
		total[want.pkg]++
		if got == nil {
			if cand.broken[want.pkg] == "" {
				fmt.Fprintf(w, "MISSING   %s %s\n", want.kind, k)
			}
			continue
		}
		lacks := without(want.facts, got.facts)
		if len(lacks) == 0 && want.kind == got.kind {
			good[want.pkg]++
			matched++
			continue
		}
		fmt.Fprintf(w, "DIFFERENT %s %s\n", want.kind, k)
		if want.kind != got.kind {
			fmt.Fprintf(w, "    is a %s\n", got.kind)
		}
		for _, f := range lacks {
			fmt.Fprintf(w, "    want: %s\n", f)
		}
		for _, f := range without(got.facts, want.facts) {
			fmt.Fprintf(w, "    got:  %s\n", f)
		}
	}
	for _, p := range packages {
		if why := cand.broken[p]; why != "" {
			fmt.Fprintf(w, "MISSING   package %s: %s\n", p, why)
		}
	}
	for _, p := range packages {
		fmt.Fprintf(w, "%-13s %d/%d\n", p, good[p], total[p])
	}
	fmt.Fprintf(w, "%d/%d identifiers match\n", matched, len(keys))
	return matched == len(keys)
}

func without(all, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(drop, s) })
}
