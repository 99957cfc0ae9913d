// Package schema infers JSON Schemas from Go types and holds JSON to them.
//
// A document is first read by a checker that works on its bytes. One that needs
// changing is parsed, rewritten and checked again. Whatever the checker cannot
// accept goes to jsonschema-go, which has the last word.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema is a JSON Schema that is ready for use. It is immutable and safe for
// concurrent use.
type Schema struct {
	doc      *jsonschema.Schema
	encoded  []byte
	resolved func() (*jsonschema.Resolved, error)
	program  func() *program
}

type typeKey struct {
	typ      reflect.Type
	portable bool
}

var (
	byType     cache[typeKey]
	byEncoding cache[string]
)

// For returns the schema of the JSON that values of type t are read from and
// written as. A pointer stands for the type it points to, and the type any for
// an object. A portable schema avoids the forms that some hosts refuse.
func For(t reflect.Type, portable bool) (*Schema, error) {
	if t == nil {
		return nil, errors.New("inferring a schema: no type")
	}
	key := typeKey{t, portable}
	if s := byType.get(key); s != nil {
		return s, nil
	}
	in := &inference{portable: portable}
	doc, err := in.root(t)
	if err != nil {
		return nil, fmt.Errorf("inferring a schema for %s: %w", t, err)
	}
	encoded, err := appendSchema(make([]byte, 0, 256), doc, 0)
	if err != nil {
		return nil, fmt.Errorf("encoding the schema for %s: %w", t, err)
	}
	// Inference has found every error that resolving could, so that can wait
	// for the first document that the checker does not accept.
	return byType.put(key, newSchema(doc, encoded, in)), nil
}

// From returns the schema that v spells out: a [jsonschema.Schema], a pointer
// to one, or any value that encodes as a schema of draft 2020-12 or draft 7.
// It keeps no reference to v and fetches nothing.
func From(v any) (*Schema, error) {
	if value, ok := v.(jsonschema.Schema); ok {
		v = &value
	}
	encoded, err := Append(make([]byte, 0, 256), v)
	if err != nil {
		return nil, err
	}
	if string(encoded) == "null" {
		return nil, errors.New("schema is null")
	}
	// A parsed document forgets the order of properties and a cloned one does
	// not, so they are cached apart.
	given, typed := v.(*jsonschema.Schema)
	origin := "parsed"
	if typed {
		origin = "cloned"
	}
	key := origin + string(encoded)
	if s := byEncoding.get(key); s != nil {
		return s, nil
	}

	var doc *jsonschema.Schema
	if typed {
		doc = clone(given)
	} else if doc, err = parseSchema(encoded); err != nil {
		return nil, err
	}
	if err := checkReferences(doc); err != nil {
		return nil, err
	}
	s := newSchema(doc, encoded, nil)
	if _, err := s.resolved(); err != nil {
		return nil, err
	}
	return byEncoding.put(key, s), nil
}

// newSchema takes ownership of doc and encoded. in is nil unless doc was inferred.
func newSchema(doc *jsonschema.Schema, encoded []byte, in *inference) *Schema {
	return &Schema{
		doc:      doc,
		encoded:  encoded[:len(encoded):len(encoded)],
		resolved: sync.OnceValues(func() (*jsonschema.Resolved, error) { return resolve(doc) }),
		program:  sync.OnceValue(func() *program { return compile(doc, in) }),
	}
}

func resolve(doc *jsonschema.Schema) (*jsonschema.Resolved, error) {
	resolved, err := doc.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		return nil, fmt.Errorf("resolving schema: %w", err)
	}
	return resolved, nil
}

func parseSchema(encoded []byte) (*jsonschema.Schema, error) {
	doc := new(jsonschema.Schema)
	if err := json.Unmarshal(encoded, doc); err != nil {
		return nil, fmt.Errorf("reading schema: %w", err)
	}
	restoreIntegers(doc, parse(encoded))
	return doc, nil
}

// Document returns a deep copy of the schema, which the caller may change.
func (s *Schema) Document() *jsonschema.Schema { return clone(s.doc) }

// Matches reports whether doc still equals what [Schema.Document] returned, so
// that [Schema.JSON] is its encoding. It does not allocate.
func (s *Schema) Matches(doc *jsonschema.Schema) bool { return equal(s.doc, doc) }

// JSON returns the encoded schema, which the caller must not change.
func (s *Schema) JSON() []byte { return s.encoded }
