package mcpproxy

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/belay-mcp/belay/internal/jsoncodec"
	"github.com/belay-mcp/belay/internal/jsonscan"
	"github.com/belay-mcp/belay/mcp"
)

// members are the values of an object's members, as JSON. A nil one is absent.
type members map[string][]byte

// with returns a copy of object, which may be nil, with changes made.
func with(object []byte, changes members) []byte {
	size := len(object) + 2
	for key, value := range changes {
		size += len(key) + len(value) + 4
	}
	out := append(make([]byte, 0, size), '{')
	add := func(key, value []byte) {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(jsonscan.AppendString(out, key), ':'), value...)
	}
	for key, value := range jsonscan.Members(object) {
		if _, changed := changes[string(key)]; !changed {
			add(key, value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if value := changes[key]; len(value) > 0 {
			add([]byte(key), value)
		}
	}
	return append(out, '}')
}

// withoutMeta returns the _meta of object less one member, or nil if nothing is left.
func withoutMeta(object []byte, key string) []byte {
	if meta := with(jsonscan.Field(object, "_meta"), members{key: nil}); len(meta) > len("{}") {
		return meta
	}
	return nil
}

// withMeta returns object with meta added to its _meta.
func withMeta(object []byte, meta mcp.Meta) ([]byte, error) {
	if len(meta) == 0 {
		return object, nil
	}
	added := make(members, len(meta))
	for key, value := range meta {
		text, err := jsoncodec.Append(nil, value)
		if err != nil {
			return nil, err
		}
		added[key] = text
	}
	return with(object, members{"_meta": with(jsonscan.Field(object, "_meta"), added)}), nil
}

func quote(s string) []byte { return jsonscan.AppendString(nil, s) }

// textAt returns the string at path in object, or "".
func textAt(object []byte, path ...string) string {
	text, _ := jsonscan.Text(jsonscan.Field(object, path...))
	return text
}

// rawParams are params that are JSON already.
type rawParams struct {
	mcp.ParamsBase
	object []byte
}

func (p *rawParams) MarshalJSON() ([]byte, error) { return withMeta(p.object, p.Meta) }

// A rawResult is a result that stays JSON.
type rawResult struct {
	mcp.ResultBase
	object []byte
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if r.object == nil {
		return withMeta([]byte("{}"), r.Meta)
	}
	return withMeta(r.object, r.Meta)
}

func (r *rawResult) UnmarshalJSON(data []byte) error {
	if jsonscan.KindOf(data) != jsonscan.Object {
		return errors.New("the result is not an object")
	}
	r.object = bytes.Clone(data)
	return nil
}
