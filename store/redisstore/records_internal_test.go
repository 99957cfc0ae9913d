package redisstore

import (
	"errors"
	"math/big"
	"strings"
	"testing"
)

func FuzzParseRecord(f *testing.F) {
	f.Add("k,3,32503680000000,0,ann,v")
	f.Add("k,1e3,-1,99999999999999999999,,")
	f.Add("k,3")
	f.Fuzz(func(t *testing.T, joined string) {
		fields := strings.Split(joined, ",")
		r, err := parseRecord(fields)
		if err != nil {
			if !errors.Is(err, errDamaged) {
				t.Errorf("%q: %v", fields, err)
			}
			return
		}
		if revision, ok := new(big.Int).SetString(fields[1], 10); !ok || revision.Cmp(big.NewInt(r.Revision)) != 0 ||
			r.Key != fields[0] || r.Owner != fields[4] || string(r.Value) != fields[5] {
			t.Errorf("%q is read as %+v", fields, r)
		}
	})
}
