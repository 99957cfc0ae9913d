package boltstore

import (
	"bytes"
	"testing"
)

func FuzzDecodeRecord(f *testing.F) {
	f.Add([]byte(key{}.number(1).number(2).number(3).text("owner").rest("value")))
	f.Add([]byte(key{}.number(1).number(2).number(3).rest("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")))
	f.Add([]byte("short"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if r, err := decodeRecord("k", b); err == nil && !bytes.HasSuffix(b, append([]byte(r.Owner), r.Value...)) {
			t.Errorf("%q decoded as %+v", b, r)
		}
	})
}
