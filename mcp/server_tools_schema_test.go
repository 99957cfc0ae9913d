package mcp_test

import (
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/mcp"
)

func TestInferredSchemaReachesTheClientAsAMap(t *testing.T) {
	type args struct {
		City string   `json:"city" jsonschema:"where to look"`
		Days *int     `json:"days,omitempty"`
		Tags []string `json:"tags,omitempty"`
	}
	want := map[string]any{
		"type": "object", "required": []any{"city"}, "additionalProperties": false,
		"properties": map[string]any{
			"city": map[string]any{"type": "string", "description": "where to look"},
			"days": map[string]any{"type": []any{"null", "integer"}},
			"tags": map[string]any{"type": []any{"null", "array"}, "items": map[string]any{"type": "string"}},
		},
	}
	onLinks(t, func(t *testing.T, l link) {
		wantEqual(t, firstTool(t, l.connect(t, mirrorServer[args](nil), nil)).InputSchema, any(want))
	})
}

func TestInferredSchemaIsTheLibrarys(t *testing.T) {
	type input struct {
		Name  string             `json:"name" jsonschema:"who"`
		Tags  []string           `json:"tags,omitempty"`
		Age   *uint8             `json:"age"`
		Extra map[string]float64 `json:"extra"`
		Any   any                `json:"any"`
	}
	inBubble(t, func(t *testing.T) {
		inferred, err := jsonschema.For[input](nil)
		must(t, err)
		text, err := json.Marshal(inferred)
		must(t, err)
		var want map[string]any
		must(t, json.Unmarshal(text, &want))
		wantEqual(t, firstTool(t, modernPipe.connect(t, mirrorServer[input](nil), nil)).InputSchema, any(want))
	})
}

func TestSchemasDescribeTheRealJSON(t *testing.T) {
	type Inner struct {
		Promoted string `json:"promoted"`
	}
	type input struct {
		Inner
		When    time.Time       `json:"when"`
		Bytes   []byte          `json:"bytes"`
		Raw     json.RawMessage `json:"raw"`
		Address netip.Addr      `json:"address"`
		Quoted  int64           `json:"quoted,string"`
	}
	const value = `{"promoted":"p","when":"2026-01-02T03:04:05Z","bytes":"aGk=","raw":{"a":[1]},"address":"192.0.2.1","quoted":"12"}`
	inBubble(t, func(t *testing.T) {
		cs := modernPipe.connect(t, mirrorServer[input](nil), nil)
		wantEqual(t, textOf(callTool(t, cs, "mirror", value)), value)
		wantToolError(t, callTool(t, cs, "mirror", strings.Replace(value, `"12"`, `12`, 1)), "quoted")
		wantToolError(t, callTool(t, cs, "mirror", strings.Replace(value, `"aGk="`, `{}`, 1)), "bytes")
		wantToolError(t, callTool(t, cs, "mirror", strings.Replace(value, `2026-01-02T03:04:05Z`, `tomorrow`, 1)), "when", "tomorrow")
		wantToolError(t, callTool(t, cs, "mirror", strings.Replace(value, `192.0.2.1`, `home`, 1)), "address", "home")
	})
}

func TestPortableSchemas(t *testing.T) {
	type input struct {
		Any   any            `json:"any,omitempty"`
		List  []string       `json:"list"`
		Maybe *int           `json:"maybe"`
		Map   map[string]any `json:"map,omitempty"`
		Empty struct{}       `json:"empty"`
	}
	inBubble(t, func(t *testing.T) {
		cs := modernPipe.connect(t, mirrorServer[input](&mcp.ServerOptions{PortableSchemas: true}), nil)
		schema := firstTool(t, cs).InputSchema
		wantEqual(t, jsonAt(schema, "properties", "list", "type"), any("array"))
		wantEqual(t, jsonAt(schema, "properties", "maybe", "type"), any("integer"))
		for _, path := range [][]string{{"any"}, {"list", "items"}, {"map", "properties"}, {"empty", "properties"}} {
			if _, ok := jsonAt(jsonAt(schema, "properties"), path...).(map[string]any); !ok {
				t.Errorf("%q is not an object in %v", path, schema)
			}
		}
	})
}

// A nil slice or pointer is written as null, which a portable schema cannot name.
func TestPortableOutputMayHoldNil(t *testing.T) {
	type output struct {
		List  []string `json:"list"`
		Maybe *int     `json:"maybe"`
	}
	inBubble(t, func(t *testing.T) {
		s := mcp.NewServer(testImpl, &mcp.ServerOptions{PortableSchemas: true})
		mcp.AddTool(s, &mcp.Tool{Name: "none"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, output, error) {
			return nil, output{}, nil
		})
		cs := modernPipe.connect(t, s, nil)
		res := callTool(t, cs, "none", "{}")
		wantEqual(t, res.IsError, false)
		wantValid(t, firstTool(t, cs).OutputSchema, res.StructuredContent)
	})
}

func TestStructTagsConstrainArguments(t *testing.T) {
	type input struct {
		Unit string `json:"unit" jsonschema:"the unit, by name" belay:"enum=c|f,default=c"`
		Days int    `json:"days" belay:"minimum=1,maximum=7"`
		Code string `json:"code" belay:"pattern=^[A-Z]+$,maxLength=3"`
	}
	inBubble(t, func(t *testing.T) {
		cs := modernPipe.connect(t, mirrorServer[input](nil), nil)
		wantJSON(t, jsonAt(firstTool(t, cs).InputSchema, "properties"), `{
			"unit":{"type":"string","description":"the unit, by name","enum":["c","f"],"default":"c"},
			"days":{"type":"integer","minimum":1,"maximum":7},
			"code":{"type":"string","pattern":"^[A-Z]+$","maxLength":3}}`)
		wantEqual(t, textOf(callTool(t, cs, "mirror", `{"days":7.0,"code":"OSL"}`)), `{"unit":"c","days":7,"code":"OSL"}`)
		wantToolError(t, callTool(t, cs, "mirror", `{"unit":"k","days":8,"code":"osl"}`), "unit", `"k"`, "days", "8", "code", `"osl"`)
	})
}

func TestBooleanSchemasAreObjectsForALegacyClient(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s, want := mcp.NewServer(testImpl, nil), `{"yes":true,"no":false}`
		s.AddTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(`{"type":"object","properties":` + want + `}`)}, nil)
		if l.version != revisionModern {
			want = `{"yes":{},"no":{"not":{}}}`
		}
		wantJSON(t, jsonAt(firstTool(t, l.connect(t, s, nil)).InputSchema, "properties"), want)
	})
}
