package mcp_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.600q lacks %q", text, part)
		}
	}
}

// wantFailure checks that there is an error, whose text has each of parts.
func wantFailure(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	wantContains(t, err.Error(), parts...)
}

func wantErrorIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v, want one that matches %v", err, target)
	}
}

func wantCode(t *testing.T, err error, code int64) {
	t.Helper()
	if got, ok := errors.AsType[*jsonrpc.Error](err); !ok || got.Code != code {
		t.Errorf("got the error %v, want one with the code %d", err, code)
	}
}

func wantToolError(t *testing.T, res *mcp.CallToolResult, parts ...string) {
	t.Helper()
	wantEqual(t, res.IsError, true)
	wantContains(t, textOf(res), parts...)
}

// decodeJSON decodes JSON text, and keeps its numbers exact.
func decodeJSON(t *testing.T, text []byte) (value any) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	must(t, d.Decode(&value))
	return value
}

// jsonAt returns the member of a decoded JSON value at path, or nil.
func jsonAt(value any, path ...string) any {
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// wantJSON checks that got encodes as want, in whatever order and spacing.
func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	text, err := json.Marshal(got)
	must(t, err)
	wantEqual(t, decodeJSON(t, text), decodeJSON(t, []byte(want)))
}

// wantValid checks a value against a schema, both as a client finds them.
func wantValid(t *testing.T, schema, value any) {
	t.Helper()
	var both struct {
		Schema *jsonschema.Schema
		Value  any
	}
	text, err := json.Marshal(map[string]any{"Schema": schema, "Value": value})
	must(t, err)
	must(t, json.Unmarshal(text, &both))
	resolved, err := both.Schema.Resolve(nil)
	must(t, err)
	must(t, resolved.Validate(both.Value))
}

// wantPanic checks that f panics, with a value whose text has each of parts.
func wantPanic(t *testing.T, f func(), parts ...string) {
	t.Helper()
	defer func() {
		t.Helper()
		if value := recover(); value == nil {
			t.Errorf("no panic, want one with %q", parts)
		} else {
			wantContains(t, fmt.Sprint(value), parts...)
		}
	}()
	f()
}

// errorOf returns the error of a call whose result does not matter.
func errorOf[T any](_ T, err error) error { return err }
