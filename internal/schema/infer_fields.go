package schema

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a struct field that encoding/json reads and writes.
type field struct {
	reflect.StructField
	key      string
	depth    int  // levels of embedding
	tagged   bool // The key comes from the json tag.
	optional bool // It is not always written.
	quoted   bool // The "string" option applies.
}

// jsonFields returns the fields of the struct t in the order they are written.
// Of fields with one key the shallowest wins, then a tagged one; a tie hides all.
func jsonFields(t reflect.Type) []field {
	all := appendFields(make([]field, 0, t.NumField()), []reflect.Type{t}, false)
	visible := make([]field, 0, len(all))
next:
	for i := range all {
		f := &all[i]
		for j := range all {
			rival := &all[j]
			if i != j && rival.key == f.key &&
				(rival.depth < f.depth || rival.depth == f.depth && (rival.tagged || !f.tagged)) {
				continue next
			}
		}
		visible = append(visible, *f)
	}
	return visible
}

// appendFields appends the fields of the last struct in path, each of which
// embeds the next. optional is set below an embedded pointer, which may be nil.
func appendFields(fields []field, path []reflect.Type, optional bool) []field {
	t := path[len(path)-1]
	for i := range t.NumField() {
		sf := t.Field(i)
		inner := sf.Type
		if inner.Kind() == reflect.Pointer && inner.Name() == "" {
			inner = inner.Elem()
		}
		embedsStruct := sf.Anonymous && inner.Kind() == reflect.Struct
		tag := sf.Tag.Get("json")
		if tag == "-" || !sf.IsExported() && !embedsStruct {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		f := field{StructField: sf, key: key, depth: len(path), tagged: validKey(key), optional: optional}
		if !f.tagged {
			if embedsStruct {
				if !slices.Contains(path, inner) {
					fields = appendFields(fields, append(path, inner), optional || inner != sf.Type)
				}
				continue
			}
			f.key = sf.Name
		}
		for option := range strings.SplitSeq(options, ",") {
			f.optional = f.optional || option == "omitempty" || option == "omitzero"
			f.quoted = f.quoted || option == "string" && isScalar(inner)
		}
		fields = append(fields, f)
	}
	return fields
}

// validKey reports whether encoding/json accepts key as the name in a tag.
func validKey(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
	})
}

func isScalar(t reflect.Type) bool {
	return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64 || t.Kind() == reflect.String
}
