package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay-mcp/belay/jsonrpc"
)

// sound maps messages to how they are written again. "" is unchanged.
var sound = map[string]string{
	`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":[1]}}`:              "",
	`{"jsonrpc":"2.0","id":0,"method":"m"}`:                                 "",
	`{"jsonrpc":"2.0","id":"","method":"m"}`:                                "",
	`{"jsonrpc":"2.0","id":"1","result":{}}`:                                "",
	`{"jsonrpc":"2.0","id":-9223372036854775808,"result":null}`:             "",
	`{"jsonrpc":"2.0","id":9007199254740993,"result":{}}`:                   "",
	`{"jsonrpc":"2.0","method":"a\"\n"}`:                                    "",
	`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"m","data":[1]}}`: "",

	` { "method" : "m", "other" : 1, "id" : 2.0, "jsonrpc" : "2.0" } `: `{"jsonrpc":"2.0","id":2,"method":"m"}`,
	`{"jsonrpc":"2.0","\u0069d":1,"result":{},"error":null}`:           `{"jsonrpc":"2.0","id":1,"result":{}}`,
}

var broken = map[string]struct {
	code int64
	id   any
}{
	``:                                   {jsonrpc.CodeParseError, nil},
	`{"jsonrpc":"2.0","method":"m"`:      {jsonrpc.CodeParseError, nil},
	`{"jsonrpc":"2.0","method":"m"} x`:   {jsonrpc.CodeParseError, nil},
	`42`:                                 {jsonrpc.CodeInvalidRequest, nil},
	`[]`:                                 {jsonrpc.CodeInvalidRequest, nil},
	`{"id":1,"method":"m"}`:              {jsonrpc.CodeInvalidRequest, int64(1)},
	`{"jsonrpc":"2.0","Method":"m"}`:     {jsonrpc.CodeInvalidRequest, nil},
	`{"jsonrpc":"2.0","result":{}}`:      {jsonrpc.CodeInvalidRequest, nil},
	`{"jsonrpc":"2.0","id":1,"error":7}`: {jsonrpc.CodeInvalidRequest, int64(1)},

	`{"jsonrpc":"1.0","id":"a","method":"m"}`:                     {jsonrpc.CodeInvalidRequest, "a"},
	`{"jsonrpc":"2.0","id":1,"error":{"code":"1","message":"m"}}`: {jsonrpc.CodeInvalidRequest, int64(1)},
	`{"jsonrpc":"2.0","id":1,"method":7}`:                         {jsonrpc.CodeInvalidRequest, int64(1)},
	`{"jsonrpc":"2.0","id":1.5,"method":"m"}`:                     {jsonrpc.CodeInvalidRequest, nil},
	`{"jsonrpc":"2.0","id":true,"method":"m"}`:                    {jsonrpc.CodeInvalidRequest, nil},
	`{"jsonrpc":"2.0","id":9223372036854775808,"method":"m"}`:     {jsonrpc.CodeInvalidRequest, nil},
}

func TestMessagesAreWrittenAsTheyWereRead(t *testing.T) {
	for text, want := range sound {
		if want == "" {
			want = text
		}
		data := []byte(text)
		msg, err := jsonrpc.DecodeMessage(data)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		clear(data)
		if got, err := jsonrpc.EncodeMessage(msg); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBrokenMessagesKeepTheirID(t *testing.T) {
	for text, want := range broken {
		_, err := jsonrpc.DecodeMessage([]byte(text))
		bad, ok := errors.AsType[*jsonrpc.DecodeError](err)
		if !ok || !errors.Is(err, &jsonrpc.Error{Code: want.code}) || bad.ID.Raw() != want.id {
			t.Errorf("%s: got %#v, want %v", text, err, want)
		}
	}
}

func TestMaxDepth(t *testing.T) {
	text := []byte(`{"jsonrpc":"2.0","method":"m","params":[[1]]}`)
	for depth, ok := range map[int]bool{0: true, 3: true, 2: false} {
		if _, err := (jsonrpc.Decoder{MaxDepth: depth}).Decode(text); (err == nil) != ok {
			t.Errorf("MaxDepth %d: %v", depth, err)
		}
	}
}

func TestEncodingGivesOneLineOfJSON(t *testing.T) {
	id, _ := jsonrpc.MakeID(1)
	for _, test := range []struct {
		msg  jsonrpc.Message
		want string // a part of the line, or "" for an error
	}{
		{&jsonrpc.Request{Method: "m", Params: json.RawMessage("{\r\n\"a\": 1\n}")}, `"a"`},
		{&jsonrpc.Response{ID: id, Error: errors.New("plain")}, `"code":-32603,"message":"plain"`},
		{&jsonrpc.Response{ID: id, Error: fmt.Errorf("outer: %w", &jsonrpc.Error{Code: 7, Message: "inner"})}, `"code":7,"message":"outer: inner"`},
		{&jsonrpc.Response{ID: id}, `"result":null`},
		{nil, ""},
		{&jsonrpc.Request{Method: "m", Params: json.RawMessage(`{`)}, ""},
		{&jsonrpc.Response{ID: id, Result: json.RawMessage(`1,"id":2`)}, ""},
		{&jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: 1, Data: json.RawMessage(`}`)}}, ""},
	} {
		got, err := jsonrpc.EncodeMessage(test.msg)
		if (err != nil) != (test.want == "") || err == nil && (!json.Valid(got) || bytes.ContainsAny(got, "\r\n") || !strings.Contains(string(got), test.want)) {
			t.Errorf("%+v: got %q, %v; want %q", test.msg, got, err, test.want)
		}
	}
}

func TestMakeID(t *testing.T) {
	for given, want := range map[any]any{nil: nil, "a": "a", 1: int64(1), 2.0: int64(2), json.Number("9007199254740993"): int64(9007199254740993)} {
		if id, err := jsonrpc.MakeID(given); err != nil || id.Raw() != want || id.IsValid() != (want != nil) {
			t.Errorf("MakeID(%#v) = %v, %v", given, id, err)
		}
	}
	for _, given := range []any{1.5, 1e19, math.NaN(), math.Inf(1), true, json.Number("x"), json.Number(""), []any{}} {
		if id, err := jsonrpc.MakeID(given); err == nil {
			t.Errorf("MakeID(%#v) = %v, want an error", given, id)
		}
	}
}

func FuzzDecodeMessage(f *testing.F) {
	for text := range sound {
		f.Add([]byte(text))
	}
	for text := range broken {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		msg, err := jsonrpc.DecodeMessage(data)
		if err != nil {
			bad, ok := errors.AsType[*jsonrpc.DecodeError](err)
			if !ok || bad.Code != jsonrpc.CodeParseError && !json.Valid(data) {
				t.Fatalf("got %#v", err)
			}
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(data, &members); err != nil {
			t.Fatalf("accepted what encoding/json does not: %v", err)
		}
		if req, ok := msg.(*jsonrpc.Request); ok && utf8.Valid(data) {
			var method string
			if err := json.Unmarshal(members["method"], &method); err != nil || method != req.Method {
				t.Fatalf("the method is %q, and to encoding/json %q, %v", req.Method, method, err)
			}
		}
		line, err := jsonrpc.EncodeMessage(msg)
		if err != nil || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("wrote %q, %v", line, err)
		}
		again, err := jsonrpc.DecodeMessage(line)
		if err != nil || reflect.TypeOf(again) != reflect.TypeOf(msg) || !bytes.Equal(jsonrpc.AppendMessage(nil, again), line) {
			t.Fatalf("%s is read as %+v, %v", line, again, err)
		}
	})
}

func ExampleDecodeMessage() {
	msg, err := jsonrpc.DecodeMessage([]byte(`{"jsonrpc":"2.0","id":7,"method":"ping"}`))
	if req, ok := msg.(*jsonrpc.Request); err == nil && ok && req.IsCall() {
		fmt.Printf("%s\n", jsonrpc.AppendMessage(nil, &jsonrpc.Response{ID: req.ID, Result: json.RawMessage(`{}`)}))
	}
	// Output: {"jsonrpc":"2.0","id":7,"result":{}}
}
