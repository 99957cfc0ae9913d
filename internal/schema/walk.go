package schema

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// eachChild calls f for each schema directly under s. key is the child's name
// or index, for a keyword that holds many.
func eachChild(s *jsonschema.Schema, f func(child *jsonschema.Schema, keyword string, key ...string)) {
	one := func(keyword string, child *jsonschema.Schema, key ...string) {
		if child != nil {
			f(child, keyword, key...)
		}
	}
	list := func(keyword string, children []*jsonschema.Schema) {
		for i, child := range children {
			one(keyword, child, strconv.Itoa(i))
		}
	}
	named := func(keyword string, children map[string]*jsonschema.Schema) {
		for name, child := range children {
			one(keyword, child, name)
		}
	}
	one("items", s.Items)
	one("additionalItems", s.AdditionalItems)
	one("contains", s.Contains)
	one("unevaluatedItems", s.UnevaluatedItems)
	one("additionalProperties", s.AdditionalProperties)
	one("propertyNames", s.PropertyNames)
	one("unevaluatedProperties", s.UnevaluatedProperties)
	one("not", s.Not)
	one("if", s.If)
	one("then", s.Then)
	one("else", s.Else)
	one("contentSchema", s.ContentSchema)
	list("prefixItems", s.PrefixItems)
	list("items", s.ItemsArray)
	list("allOf", s.AllOf)
	list("anyOf", s.AnyOf)
	list("oneOf", s.OneOf)
	named("$defs", s.Defs)
	named("definitions", s.Definitions)
	named("dependencies", s.DependencySchemas)
	named("properties", s.Properties)
	named("patternProperties", s.PatternProperties)
	named("dependentSchemas", s.DependentSchemas)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// references maps each schema under root whose "$ref" is a JSON Pointer into
// its own resource to the schema pointed at, or to nil if there is none. Other
// references are left out.
func references(root *jsonschema.Schema) map[*jsonschema.Schema]*jsonschema.Schema {
	type place struct {
		resource *jsonschema.Schema
		pointer  string
	}
	at := map[place]*jsonschema.Schema{}
	wanted := map[*jsonschema.Schema]place{}
	var visit func(*jsonschema.Schema, place)
	visit = func(s *jsonschema.Schema, p place) {
		at[p] = s
		if s.ID != "" && !strings.Contains(strings.TrimSuffix(s.ID, "#"), "#") && (s.Ref == "" || !isDraft7(root)) {
			p = place{resource: s}
			at[p] = s
		}
		if fragment, ok := strings.CutPrefix(s.Ref, "#"); ok && (fragment == "" || fragment[0] == '/') {
			if pointer, err := url.PathUnescape(fragment); err == nil {
				wanted[s] = place{p.resource, pointer}
			}
		}
		eachChild(s, func(child *jsonschema.Schema, keyword string, key ...string) {
			pointer := p.pointer + "/" + keyword
			for _, k := range key {
				pointer += "/" + pointerEscaper.Replace(k)
			}
			visit(child, place{p.resource, pointer})
		})
	}
	visit(root, place{resource: root})

	targets := map[*jsonschema.Schema]*jsonschema.Schema{}
	for s, p := range wanted {
		targets[s] = at[p]
	}
	return targets
}

func isDraft7(root *jsonschema.Schema) bool {
	return strings.HasSuffix(root.Schema, "://json-schema.org/draft-07/schema#")
}

// checkReferences refuses what the library resolves and later crashes on: a
// "$ref" to an absent keyword, or one that leads back to itself without
// descending into the value.
func checkReferences(root *jsonschema.Schema) error {
	targets := references(root)
	finished := map[*jsonschema.Schema]bool{} // false while being visited
	var loops func(*jsonschema.Schema) bool
	loops = func(s *jsonschema.Schema) bool {
		if done, seen := finished[s]; seen || s == nil {
			return seen && !done
		}
		finished[s] = false
		inPlace := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{targets[s], s.Not, s.If, s.Then, s.Else})
		inPlace = slices.AppendSeq(inPlace, maps.Values(s.DependentSchemas))
		inPlace = slices.AppendSeq(inPlace, maps.Values(s.DependencySchemas))
		if slices.ContainsFunc(inPlace, loops) {
			return true
		}
		finished[s] = true
		return false
	}
	for s, target := range targets {
		if target == nil {
			return fmt.Errorf("resolving schema: $ref %q points at no schema", s.Ref)
		}
		if loops(s) {
			return fmt.Errorf("resolving schema: $ref %q leads into an endless loop", s.Ref)
		}
	}
	return nil
}

// restoreIntegers rereads "enum" and "const" from the JSON that s was decoded
// from, because decoding rounds integers above 2^53.
func restoreIntegers(s *jsonschema.Schema, source *value) {
	if enum := source.child("enum"); enum != nil && len(enum.elements) == len(s.Enum) {
		for i, e := range enum.elements {
			s.Enum[i] = e.goValue()
		}
	}
	if constant := source.child("const"); constant != nil {
		s.Const = new(constant.goValue())
	}
	eachChild(s, func(child *jsonschema.Schema, keyword string, key ...string) {
		v := source.child(keyword)
		for _, k := range key {
			v = v.child(k)
		}
		restoreIntegers(child, v)
	})
}
