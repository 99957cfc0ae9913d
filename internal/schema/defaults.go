package schema

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// withDefaults returns n, the node of s, with the fills that the library's
// ApplyDefaults makes: along chains of optional properties from the root,
// creating missing objects on the way. It copies the nodes, as a "$ref" to one
// of them gets no defaults.
func withDefaults(n *node, s *jsonschema.Schema) *node {
	if len(s.Properties) == 0 || !hasDefaults(s) {
		return n
	}
	c := *n
	c.properties, c.onlyLogical = slices.Clone(n.properties), false
	if n.doc != s { // Draft 7 checks no properties beside "$ref", but they get defaults.
		for _, name := range orderedNames(s.Properties, s.PropertyOrder) {
			c.addProperty(name, anything)
		}
	}
	for name, child := range s.Properties {
		if !hasDefaults(child) || slices.Contains(s.Required, name) {
			continue
		}
		p := &c.properties[c.byName[name]]
		if p.node, p.fill = withDefaults(p.node, child), child.Default; p.fill == nil {
			p.fill = []byte("{}")
		}
		c.filled++
	}
	return &c
}

func hasDefaults(s *jsonschema.Schema) bool {
	for _, p := range s.Properties {
		if hasDefaults(p) {
			return true
		}
	}
	return s.Default != nil
}
