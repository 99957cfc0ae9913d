package mcp_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func formOf(field string) *mcp.ElicitParams {
	return &mcp.ElicitParams{RequestedSchema: json.RawMessage(`{"type":"object","properties":{"field":` + field + `}}`)}
}

func TestFormThatCannotBeShownIsRefused(t *testing.T) {
	refused := map[string]*mcp.ElicitParams{
		"requestedSchema must not": {Mode: "url", URL: "https://example.com", RequestedSchema: objectSchema},
		"URL must be set":          {Mode: "url"},
		"URL must not be set":      {Mode: "form", URL: "https://example.com"},
		`mode: "voice"`:            {Mode: "voice"},
		"malformed":                {RequestedSchema: json.RawMessage(`{"properties":[]}`)},
		"must be of type 'object'": {RequestedSchema: json.RawMessage(`{"type":"string"}`)},
		"nested":                   formOf(`{"type":"object","properties":{"a":{"type":"string"}}}`),
		`unsupported type "null"`:  formOf(`{"type":"null"}`),
		`unsupported format "ip"`:  formOf(`{"type":"string","format":"ip"}`),
		"non-negative":             formOf(`{"type":"string","minLength":-1}`),
		"less than minLength":      formOf(`{"type":"string","minLength":2,"maxLength":1}`),
		"less than minimum":        formOf(`{"type":"integer","minimum":2,"maximum":1}`),
		"must be a string":         formOf(`{"type":"string","default":1}`),
		"must be a number":         formOf(`{"type":"number","default":"1"}`),
		"must be a bool":           formOf(`{"type":"boolean","default":0}`),
		"enumNames":                formOf(`{"type":"string","enum":["a","b"],"enumNames":["A"]}`),
		"a title":                  formOf(`{"type":"string","oneOf":[{"const":"a"}]}`),
		"a string const":           formOf(`{"type":"array","items":{"anyOf":[{"const":1,"title":"One"}]}}`),
		"missing 'items'":          formOf(`{"type":"array"}`),
		"must specify enum":        formOf(`{"type":"array","items":{"type":"string"}}`),
		"must specify anyOf":       formOf(`{"type":"array","items":{}}`),
		"items have unsupported":   formOf(`{"type":"array","items":{"type":"number"}}`),
	}
	inBubble(t, func(t *testing.T) {
		opts := userAnswering()
		opts.Capabilities = &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{
			Form: new(mcp.FormElicitationCapabilities), URL: new(mcp.URLElicitationCapabilities),
		}}
		ss := callableClient(t, revisionLegacy, opts)
		for reason, params := range refused {
			err := ss.Call(t.Context(), "elicitation/create", params, nil) // Call checks nothing on this side.
			wantCode(t, err, jsonrpc.CodeInvalidParams)
			wantFailure(t, err, reason)
		}
	})
}

func TestFormGetsTheDefaultsOfFieldsLeftOut(t *testing.T) {
	form := &mcp.ElicitParams{RequestedSchema: json.RawMessage(`{"type":"object","properties":{
		"name":   {"type":"string","default":"nobody"},
		"email":  {"type":"string","format":"email","minLength":3,"maxLength":50},
		"age":    {"type":"integer","minimum":0,"maximum":150,"default":30},
		"agreed": {"type":"boolean","default":false},
		"size":   {"type":"string","enum":["s","m"],"enumNames":["Small","Medium"],"default":"m"},
		"colour": {"type":"string","oneOf":[{"const":"r","title":"Red"}],"default":"r"},
		"tags":   {"type":"array","items":{"type":"string","enum":["a","b"]},"default":["a"]},
		"sides":  {"type":"array","items":{"anyOf":[{"const":"l","title":"Left"}]}}}}`)}
	inBubble(t, func(t *testing.T) {
		given := acceptWithName("Ada")
		ss := callableClient(t, revisionLegacy, userAnswering(given, &mcp.ElicitResult{Action: "decline"}))
		res, err := ss.Elicit(t.Context(), form)
		must(t, err)
		wantJSON(t, res.Content, `{"name":"Ada","age":30,"agreed":false,"size":"m","colour":"r","tags":["a"]}`)
		wantJSON(t, given.Content, `{"name":"Ada"}`)

		res, err = ss.Elicit(t.Context(), form)
		must(t, err)
		wantJSON(t, res, `{"action":"decline"}`)
	})
}

func TestAnswerThatDoesNotFitItsFormIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ss := callableClient(t, revisionLegacy, userAnswering(acceptWithName(5), nil))
		err := errorOf(ss.Elicit(t.Context(), nameForm))
		wantCode(t, err, jsonrpc.CodeInvalidParams)
		wantFailure(t, err, "does not match requested schema", "name")
		wantFailure(t, errorOf(ss.Elicit(t.Context(), nameForm)), "ElicitationHandler returned a nil result")
	})
}

func TestElicitationNeedsARevisionAndACapability(t *testing.T) {
	page := &mcp.ElicitParams{URL: "https://example.com", ElicitationID: "visit"}
	for _, test := range []struct {
		version string
		params  *mcp.ElicitParams
		lacks   string
	}{
		{revisionMarch, nameForm, "elicitation"},
		{revisionJune, page, `"url" elicitation`},
		{revisionLegacy, page, `"url" elicitation`},
	} {
		runInBubble(t, test.version, func(t *testing.T) {
			err := errorOf(callableClient(t, test.version, userAnswering()).Elicit(t.Context(), test.params))
			if missing, ok := errors.AsType[*mcp.CapabilityError](err); !ok || missing.Capability != test.lacks {
				t.Errorf("got %v, want the lack of %s", err, test.lacks)
			}
		})
	}
}
