package raw

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

func FuzzWith(f *testing.F) {
	f.Add([]byte(`{"name":"a","b":[1, 2]}`), "name")
	f.Add([]byte(`{"n\u0061me":1,"name":2,"\"":{}}`), "name")
	f.Add([]byte(` { } `), "\"\n")
	f.Fuzz(func(t *testing.T, object []byte, key string) {
		var want map[string]json.RawMessage
		if json.Unmarshal(object, &want) != nil || want == nil || !utf8.Valid(object) || !utf8.ValidString(key) {
			t.Skip()
		}
		for _, value := range [][]byte{[]byte("1.0"), nil} {
			if want[key] = value; value == nil {
				delete(want, key)
			}
			var got map[string]json.RawMessage
			changed := With(object, Members{key: value})
			if err := json.Unmarshal(changed, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("setting %q in %s to %s gave %s (%v)", key, bytes.TrimSpace(object), value, changed, err)
			}
		}
	})
}
