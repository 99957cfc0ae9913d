package replicas

import (
	"strconv"
	"testing"
)

func FuzzEventID(f *testing.F) {
	for _, seed := range []string{"A_0", "A_1073741823", "_1", "A_-1", "A", "A_1_2", "A_99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		stream, next, ok := parseEventID(id)
		if !ok {
			return
		}
		again, same, ok := parseEventID(stream + "_" + strconv.Itoa(next-1))
		if next < 1 || !ok || again != stream || same != next {
			t.Fatalf("%q is read as %q, %d", id, stream, next)
		}
	})
}
