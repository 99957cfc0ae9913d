package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// A resource is a schema with a URI of its own, and what fragments name under it.
type resource struct {
	uri      *url.URL
	pointers map[string]*jsonschema.Schema
	anchors  map[string][]*jsonschema.Schema
}

// An index has what the references of one document can point at.
type index struct {
	draft7    bool
	resources map[string][]*resource          // by URI
	dynamic   map[string][]*jsonschema.Schema // by "$dynamicAnchor"
	referrers map[*jsonschema.Schema]*resource
}

func newIndex(root *jsonschema.Schema) *index {
	x := &index{
		draft7: isDraft7(root), resources: map[string][]*resource{},
		dynamic: map[string][]*jsonschema.Schema{}, referrers: map[*jsonschema.Schema]*resource{},
	}
	x.visit(root, nil, "")
	return x
}

func isDraft7(root *jsonschema.Schema) bool {
	return strings.HasSuffix(root.Schema, "://json-schema.org/draft-07/schema#")
}

// visit adds s, which is at pointer in r. For the root, r is nil.
func (x *index) visit(s *jsonschema.Schema, r *resource, pointer string) {
	base := new(url.URL)
	if r != nil {
		base, r.pointers[pointer] = r.uri, s
	}
	id, idAnchor, _ := strings.Cut(s.ID, "#")
	named := s.ID != "" && idAnchor == "" && (s.Ref == "" || !x.draft7)
	if named || r == nil {
		r = &resource{uri: base, pointers: map[string]*jsonschema.Schema{"": s}, anchors: map[string][]*jsonschema.Schema{}}
		if uri, err := base.Parse(id); err == nil && named { // The library refuses one that does not parse.
			r.uri = uri
		}
		x.resources[r.uri.String()], pointer = append(x.resources[r.uri.String()], r), ""
	}
	for _, name := range []string{s.Anchor, s.DynamicAnchor, idAnchor} {
		if name != "" {
			r.anchors[name] = append(r.anchors[name], s)
		}
	}
	if s.DynamicAnchor != "" {
		x.dynamic[s.DynamicAnchor] = append(x.dynamic[s.DynamicAnchor], s)
	}
	if s.Ref != "" || s.DynamicRef != "" {
		x.referrers[s] = r
	}
	eachChild(s, func(child *jsonschema.Schema, keyword string, key ...string) {
		below := pointer + "/" + keyword
		for _, k := range key {
			below += "/" + pointerEscaper.Replace(k)
		}
		x.visit(child, r, below)
	})
}

// local returns the target of a "$ref" that is a JSON Pointer into its own resource. The
// checker follows those, and leaves all others to the library.
func (x *index) local(s *jsonschema.Schema) *jsonschema.Schema {
	fragment, ok := strings.CutPrefix(s.Ref, "#")
	pointer, err := url.PathUnescape(fragment)
	if !ok || err != nil {
		return nil
	}
	return x.referrers[s].pointers[pointer]
}

// targets returns every schema that a reference in from may lead to.
func (x *index) targets(from *resource, ref string, dynamic bool) ([]*jsonschema.Schema, error) {
	uri, err := from.uri.Parse(ref)
	if err != nil {
		return nil, fmt.Errorf("is not a URI: %w", err)
	}
	fragment := uri.Fragment
	uri.Fragment, uri.RawFragment = "", ""
	candidates := x.resources[uri.String()]
	if strings.HasPrefix(ref, "#") && !slices.Contains(candidates, from) {
		candidates = append(slices.Clip(candidates), from)
	}
	if len(candidates) == 0 {
		return nil, errors.New("points outside the document: cannot resolve remote schemas")
	}
	var found []*jsonschema.Schema
	for _, r := range candidates {
		if target := r.pointers[fragment]; target != nil {
			found = append(found, target)
		}
		found = append(found, r.anchors[fragment]...)
	}
	if len(found) == 0 {
		return nil, errors.New("points at no schema")
	}
	if dynamic && slices.ContainsFunc(found, func(s *jsonschema.Schema) bool { return s.DynamicAnchor == fragment }) {
		found = append(found, x.dynamic[fragment]...)
	}
	return found, nil
}

// checkReferences refuses what the library resolves and later crashes on: a reference to
// an absent keyword, or one that may lead back to itself without descending into the value.
func checkReferences(root *jsonschema.Schema) error {
	x := newIndex(root)
	targets := map[*jsonschema.Schema][]*jsonschema.Schema{}
	for s, r := range x.referrers {
		for i, ref := range []string{s.Ref, s.DynamicRef} {
			if ref == "" {
				continue
			}
			found, err := x.targets(r, ref, i == 1)
			if err != nil {
				return fmt.Errorf("resolving schema: $ref %q %w", ref, err)
			}
			targets[s] = append(targets[s], found...)
		}
	}
	finished := map[*jsonschema.Schema]bool{} // false while being visited
	var loops func(*jsonschema.Schema) bool
	loops = func(s *jsonschema.Schema) bool {
		if done, seen := finished[s]; seen || s == nil {
			return seen && !done
		}
		finished[s] = false
		inPlace := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, targets[s], []*jsonschema.Schema{s.Not, s.If, s.Then, s.Else})
		inPlace = slices.AppendSeq(inPlace, maps.Values(s.DependentSchemas))
		inPlace = slices.AppendSeq(inPlace, maps.Values(s.DependencySchemas))
		if slices.ContainsFunc(inPlace, loops) {
			return true
		}
		finished[s] = true
		return false
	}
	for s := range targets {
		if loops(s) {
			return fmt.Errorf("resolving schema: $ref %q leads into an endless loop", cmp.Or(s.Ref, s.DynamicRef))
		}
	}
	return nil
}
