package differential

import (
	"encoding/json"
	"testing"

	"github.com/belay-mcp/belay/compare/differential/scenario"
)

// TestCompare shows that the comparison forgives wording and opaque values,
// and nothing else.
func TestCompare(t *testing.T) {
	for _, tt := range []struct {
		name, a, b string
		same       bool
	}{
		{"member order", `{"a":1,"b":2}`, `{"b":2,"a":1}`, true},
		{"wording", `{"code":1,"message":"a"}`, `{"code":1,"message":"b"}`, true},
		{"wording of a tool error", `{"isError":true,"content":[{"text":"a"}]}`, `{"isError":true,"content":[{"text":"b"}]}`, true},
		{"cursor", `{"nextCursor":"a"}`, `{"nextCursor":"b"}`, true},
		{"session id", `"UJXASA64P6Z67TJAJP2477LATV"`, `"56BDMXN4FXCS6XF2IT3IR2ZQYR"`, true},
		{"code", `{"code":1,"message":"a"}`, `{"code":2,"message":"a"}`, false},
		{"a handler's own error", `{"code":1,"message":"boom"}`, `{"code":1,"message":"failed: boom"}`, false},
		{"matched phrase", `{"wording":"request body exceeds 9 bytes"}`, `{"wording":"too large"}`, false},
		{"text of a result", `{"content":[{"text":"a"}]}`, `{"content":[{"text":"b"}]}`, false},
		{"message of a request", `{"message":"a"}`, `{"message":"b"}`, false},
		{"empty cursor", `{"nextCursor":"a"}`, `{"nextCursor":""}`, false},
		{"null member", `{"a":null}`, `{}`, false},
		{"null list", `[]`, `null`, false},
		{"longer list", `[1]`, `[1,1]`, false},
		{"large integer", `9007199254740993`, `9007199254740992`, false},
	} {
		of := func(value string) recording {
			return recording{Transcripts: map[string]scenario.Transcript{"s": {"k": {json.RawMessage(value)}}}}
		}
		forth, _ := compare(of(tt.a), of(tt.b))
		back, _ := compare(of(tt.b), of(tt.a))
		if (len(forth) == 0) != tt.same || (len(back) == 0) != tt.same {
			t.Errorf("%s: mismatches %v and %v, want same = %t", tt.name, forth, back, tt.same)
		}
	}
}
