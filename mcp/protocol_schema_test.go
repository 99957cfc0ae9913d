package mcp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/internal/testenv"
)

// A ftSpec is the published JSON Schema of one revision.
type ftSpec struct {
	document map[string]any
	section  string // where the document keeps its definitions
	defs     map[string]any
	byMethod map[string]string
	resolved *jsonschema.Resolved // an object with a property for each definition
}

func ftLoadSpec(t *testing.T, version string) *ftSpec {
	t.Helper()
	text, err := os.ReadFile(testenv.Data(t, "mcp-schema", version+".json"))
	ftOK(t, err)
	s := &ftSpec{section: "$defs", byMethod: map[string]string{}}
	ftOK(t, json.Unmarshal(text, &s.document))
	root := jsonschema.Schema{Properties: map[string]*jsonschema.Schema{}}
	ftOK(t, json.Unmarshal(text, &root))
	if s.document[s.section] == nil {
		s.section = "definitions"
	}
	s.defs = s.document[s.section].(map[string]any)
	for name, def := range s.defs {
		root.Properties[name] = &jsonschema.Schema{Ref: "#/" + s.section + "/" + name}
		if method, ok := ftAt(def, "properties", "method", "const").(string); ok && !strings.HasPrefix(name, "Client") {
			s.byMethod[method] = name
		}
	}
	s.resolved, err = root.Resolve(nil)
	ftOK(t, err)
	return s
}

// ftAt returns the member of a decoded JSON value at path, or nil.
func ftAt(value any, path ...string) any {
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func (s *ftSpec) validate(t *testing.T, def string, value any) {
	t.Helper()
	if s.defs[def] == nil {
		t.Fatalf("the schema has no %s", def)
	}
	if err := s.resolved.Validate(map[string]any{def: value}); err != nil {
		t.Errorf("not a valid %s: %v\n%v", def, err, value)
	}
}

// strays returns the paths of the members of value that schema does not name. The
// published schemas allow any, so validation alone would not find them.
func (s *ftSpec) strays(schema, value any, path string) (found []string) {
	if ref, ok := ftAt(schema, "$ref").(string); ok {
		return s.strays(s.defs[ref[strings.LastIndex(ref, "/")+1:]], value, path)
	}
	if branches, ok := ftAt(schema, "anyOf").([]any); ok {
		var each [][]string
		for _, branch := range branches {
			if s.sameKind(branch, value) {
				each = append(each, s.strays(branch, value, path))
			}
		}
		if each == nil {
			return []string{path + " (of an unknown kind)"}
		}
		return slices.MinFunc(each, func(a, b []string) int { return len(a) - len(b) })
	}
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			found = append(found, s.strays(ftAt(schema, "items"), element, fmt.Sprintf("%s[%d]", path, i))...)
		}
	case map[string]any:
		named, closed := ftAt(schema, "properties").(map[string]any)
		for key, member := range value {
			others := ftAt(schema, "additionalProperties")
			switch {
			case key == "_meta" && (named[key] != nil || path == "params"), strings.HasSuffix(key, "Schema") && named[key] != nil:
			case named[key] != nil:
				found = append(found, s.strays(named[key], member, path+"."+key)...)
			case closed && others == nil:
				found = append(found, path+"."+key)
			default:
				found = append(found, s.strays(others, member, path+"."+key)...)
			}
		}
	}
	return found
}

// sameKind reports whether value could be meant as one branch of an anyOf.
func (s *ftSpec) sameKind(branch, value any) bool {
	if ref, ok := ftAt(branch, "$ref").(string); ok {
		branch = s.defs[ref[strings.LastIndex(ref, "/")+1:]]
	}
	_, isArray := value.([]any)
	if kind := ftAt(branch, "type"); kind != nil && isArray != (kind == "array") {
		return false
	}
	for _, key := range []string{"type", "method"} {
		if want := ftAt(branch, "properties", key, "const"); want != nil && want != ftAt(value, key) {
			return false
		}
	}
	return true
}

// checkLog checks each message in the log of a LoggingTransport, and returns the
// methods that it saw.
func (s *ftSpec) checkLog(t *testing.T, log string) map[string]bool {
	t.Helper()
	seen, calls := map[string]bool{}, map[string]string{}
	for line := range strings.Lines(log) {
		direction, text, _ := strings.Cut(line, ": ")
		if direction != "read" && direction != "write" {
			continue
		}
		var msg map[string]any
		ftOK(t, json.Unmarshal([]byte(text), &msg))
		s.validate(t, "JSONRPCMessage", msg)
		var strays []string
		if method, ok := msg["method"].(string); ok {
			def := s.byMethod[method]
			if def == "" {
				t.Errorf("the revision has no method %q", method)
				continue
			}
			seen[method], calls[fmt.Sprint(direction == "read", msg["id"])] = true, def
			s.validate(t, def, msg)
			strays = s.strays(ftAt(s.defs[def], "properties", "params"), msg["params"], "params")
		}
		if strays != nil {
			t.Errorf("the revision lacks %q in %s", strays, text)
		}
	}
	// A write is logged when it is done, which may be after its answer was read.
	for line := range strings.Lines(log) {
		direction, text, _ := strings.Cut(line, ": ")
		var msg map[string]any
		if json.Unmarshal([]byte(text), &msg) == nil && msg["result"] != nil {
			s.checkResult(t, calls[fmt.Sprint(direction != "read", msg["id"])], msg["result"])
		}
	}
	return seen
}

func (s *ftSpec) checkResult(t *testing.T, request string, result any) {
	t.Helper()
	def := strings.TrimSuffix(request, "Request") + "Result"
	if ftAt(result, "resultType") == "input_required" {
		def = "InputRequiredResult"
	} else if s.defs[def] == nil {
		def = "EmptyResult"
	}
	s.validate(t, def, result)
	if strays := s.strays(s.defs[def], result, "result"); strays != nil {
		t.Errorf("the revision lacks %q in a %s", strays, def)
	}
}

// ftValid checks a value against a schema, both as a client finds them.
func ftValid(t *testing.T, schema, value any) {
	t.Helper()
	var both struct {
		Schema *jsonschema.Schema
		Value  any
	}
	text, err := json.Marshal(map[string]any{"Schema": schema, "Value": value})
	ftOK(t, err)
	ftOK(t, json.Unmarshal(text, &both))
	resolved, err := both.Schema.Resolve(nil)
	ftOK(t, err)
	ftOK(t, resolved.Validate(both.Value))
}
