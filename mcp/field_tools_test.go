package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// ftMirror returns a server whose tool mirror returns its input.
func ftMirror[T any](opts *mcp.ServerOptions) *mcp.Server {
	s := mcp.NewServer(ftImpl, opts)
	mcp.AddTool(s, &mcp.Tool{Name: "mirror"}, func(_ context.Context, _ *mcp.CallToolRequest, in T) (*mcp.CallToolResult, T, error) {
		return nil, in, nil
	})
	return s
}

func ftOnlyTool(t *testing.T, cs *mcp.ClientSession) *mcp.Tool {
	t.Helper()
	list, err := cs.ListTools(t.Context(), nil)
	ftOK(t, err)
	return list.Tools[0]
}

func ftToolError(t *testing.T, res *mcp.CallToolResult, parts ...string) {
	t.Helper()
	ftEqual(t, res.IsError, true)
	ftContains(t, ftText(res), parts...)
}

func TestFieldAbsentArgumentsAreEmpty(t *testing.T) {
	type input struct {
		N int `json:"n" belay:"default=4"`
	}
	for name, member := range map[string]string{"missing": "", "null": `,"arguments":null`} {
		ftRun(t, name, func(t *testing.T) {
			call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mirror"` + member + "," + ftModernMeta + "}}"
			ftContains(t, ftPipe(t, ftMirror[input](nil), call), `"structuredContent":{"n":4}`)
		})
	}
}

func TestFieldLargeIntegersAreExact(t *testing.T) {
	type input struct {
		N int64  `json:"n"`
		U uint64 `json:"u"`
		D int    `json:"d" belay:"default=1"`
	}
	const given, want = `{"n":9007199254740993,"u":18446744073709551615}`, `{"n":9007199254740993,"u":18446744073709551615,"d":1}`
	ftEachLink(t, func(t *testing.T, l ftLink) {
		res := ftCall(t, l.connect(t, ftMirror[input](nil), nil), "mirror", given)
		ftEqual(t, ftText(res), want)
		ftSameJSON(t, res.StructuredContent, want)
	})
	ftRun(t, "id and progress token", func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "report", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return "", req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken()})
		})
		call := ftCallText(int64(9007199254740993), "report", `{},"_meta":{"progressToken":9007199254740995}`)
		ftContains(t, ftPipe(t, s, ftHello(ftLegacy)+"\n"+call), `"id":9007199254740993`, `"progressToken":9007199254740995`)
	})
}

func TestFieldSchemasDescribeTheRealJSON(t *testing.T) {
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
	ftBubble(t, func(t *testing.T) {
		cs := ftModernPipe.connect(t, ftMirror[input](nil), nil)
		ftEqual(t, ftText(ftCall(t, cs, "mirror", value)), value)
		ftToolError(t, ftCall(t, cs, "mirror", strings.Replace(value, `"12"`, `12`, 1)), "quoted")
		ftToolError(t, ftCall(t, cs, "mirror", strings.Replace(value, `"aGk="`, `{}`, 1)), "bytes")
		ftToolError(t, ftCall(t, cs, "mirror", strings.Replace(value, `2026-01-02T03:04:05Z`, `tomorrow`, 1)), "when", "tomorrow")
		ftToolError(t, ftCall(t, cs, "mirror", strings.Replace(value, `192.0.2.1`, `home`, 1)), "address", "home")
	})
}

func TestFieldPortableSchemas(t *testing.T) {
	type input struct {
		Any   any            `json:"any,omitempty"`
		List  []string       `json:"list"`
		Maybe *int           `json:"maybe"`
		Map   map[string]any `json:"map,omitempty"`
		Empty struct{}       `json:"empty"`
	}
	ftBubble(t, func(t *testing.T) {
		cs := ftModernPipe.connect(t, ftMirror[input](&mcp.ServerOptions{PortableSchemas: true}), nil)
		schema := ftOnlyTool(t, cs).InputSchema
		ftEqual(t, ftAt(schema, "properties", "list", "type"), any("array"))
		ftEqual(t, ftAt(schema, "properties", "maybe", "type"), any("integer"))
		for _, path := range [][]string{{"any"}, {"list", "items"}, {"map", "properties"}, {"empty", "properties"}} {
			if _, ok := ftAt(ftAt(schema, "properties"), path...).(map[string]any); !ok {
				t.Errorf("%q is not an object in %v", path, schema)
			}
		}
	})
}

// A nil slice or pointer is written as null, which a portable schema cannot name.
func TestFieldPortableOutputMayHoldNil(t *testing.T) {
	type output struct {
		List  []string `json:"list"`
		Maybe *int     `json:"maybe"`
	}
	ftBubble(t, func(t *testing.T) {
		s := mcp.NewServer(ftImpl, &mcp.ServerOptions{PortableSchemas: true})
		mcp.AddTool(s, &mcp.Tool{Name: "none"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, output, error) {
			return nil, output{}, nil
		})
		cs := ftModernPipe.connect(t, s, nil)
		res := ftCall(t, cs, "none", "{}")
		ftEqual(t, res.IsError, false)
		ftValid(t, ftOnlyTool(t, cs).OutputSchema, res.StructuredContent)
	})
}

func TestFieldQuotedArgumentsAreExplainedOrConverted(t *testing.T) {
	type input struct {
		Count int    `json:"count"`
		Name  string `json:"name"`
		Where struct {
			Near bool `json:"near"`
		} `json:"where"`
	}
	const given = `{"count":"5","name":"7","where":"{\"near\":\"true\"}"}`
	ftBubble(t, func(t *testing.T) {
		strict := ftModernPipe.connect(t, ftMirror[input](nil), nil)
		ftToolError(t, ftCall(t, strict, "mirror", given), "count", "integer", `"5"`, "where", "object")
		lenient := ftModernPipe.connect(t, ftMirror[input](&mcp.ServerOptions{ConvertArguments: true}), nil)
		ftEqual(t, ftText(ftCall(t, lenient, "mirror", given)), `{"count":5,"name":"7","where":{"near":true}}`)
		ftToolError(t, ftCall(t, lenient, "mirror", strings.Replace(given, "5", "five", 1)), "count", `"five"`)
	})
}

func TestFieldSliceOutputSuitsEachRevision(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := mcp.NewServer(ftImpl, nil)
		mcp.AddTool(s, &mcp.Tool{Name: "list"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, []int, error) {
			return nil, []int{1, 2}, nil
		})
		cs := l.connect(t, s, nil)
		res := ftCall(t, cs, "list", "{}")
		ftEqual(t, ftText(res), "[1,2]")
		ftEqual(t, res.StructuredContent != nil, l.version == ftModern)
		ftEqual(t, ftOnlyTool(t, cs).OutputSchema != nil, l.version == ftModern)
	})
}

func TestFieldFailedToolIsNotCheckedAgainstItsOutputSchema(t *testing.T) {
	type output struct {
		N int `json:"n" belay:"minimum=1"`
	}
	ftBubble(t, func(t *testing.T) {
		s := mcp.NewServer(ftImpl, nil)
		mcp.AddTool(s, &mcp.Tool{Name: "zero"}, func(_ context.Context, _ *mcp.CallToolRequest, in map[string]bool) (*mcp.CallToolResult, output, error) {
			res := new(mcp.CallToolResult)
			if in["fail"] {
				res.SetError(errors.New("no luck"))
			}
			return res, output{}, nil
		})
		cs := ftModernPipe.connect(t, s, nil)
		res := ftCall(t, cs, "zero", `{"fail":true}`)
		ftToolError(t, res, "no luck")
		ftEqual(t, res.StructuredContent, nil)
		ftFails(t, ftTry(t.Context(), cs, "zero"), "validating tool output")
	})
}

func TestFieldStructTagsConstrainArguments(t *testing.T) {
	type input struct {
		Unit string `json:"unit" jsonschema:"the unit, by name" belay:"enum=c|f,default=c"`
		Days int    `json:"days" belay:"minimum=1,maximum=7"`
		Code string `json:"code" belay:"pattern=^[A-Z]+$,maxLength=3"`
	}
	ftBubble(t, func(t *testing.T) {
		cs := ftModernPipe.connect(t, ftMirror[input](nil), nil)
		ftSameJSON(t, ftAt(ftOnlyTool(t, cs).InputSchema, "properties"), `{
			"unit":{"type":"string","description":"the unit, by name","enum":["c","f"],"default":"c"},
			"days":{"type":"integer","minimum":1,"maximum":7},
			"code":{"type":"string","pattern":"^[A-Z]+$","maxLength":3}}`)
		ftEqual(t, ftText(ftCall(t, cs, "mirror", `{"days":7.0,"code":"OSL"}`)), `{"unit":"c","days":7,"code":"OSL"}`)
		ftToolError(t, ftCall(t, cs, "mirror", `{"unit":"k","days":8,"code":"osl"}`), "unit", `"k"`, "days", "8", "code", `"osl"`)
	})
}
