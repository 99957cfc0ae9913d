package mcp_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestMemoryEventStoreForgetsTheStreamsOfALongSession(t *testing.T) {
	store := mcp.NewMemoryEventStore(nil)
	store.SetMaxBytes(10)
	add := func(stream, data string) {
		t.Helper()
		if err := store.Append(t.Context(), "s", stream, []byte(data)); err != nil {
			t.Fatal(err)
		}
	}
	after := func(stream string, index int) (events string, err error) {
		for data, err := range store.After(t.Context(), "s", stream, index) {
			if err != nil {
				return "", err
			}
			events += string(data)
		}
		return events, nil
	}
	for i := range 2000 {
		if err := store.Open(t.Context(), "s", strconv.Itoa(i)); err != nil {
			t.Fatal(err)
		}
		add(strconv.Itoa(i), "event")
	}

	if _, err := after("0", 0); err == nil {
		t.Error("the oldest stream is still known")
	}
	add("1500", "late")
	if got, err := after("1500", 0); got != "late" || err != nil {
		t.Errorf("a stream that was emptied and went on gave %q, %v", got, err)
	}
	add("0", "late")
	if got, err := after("0", 0); !errors.Is(err, mcp.ErrEventsPurged) {
		t.Errorf("a stream that was forgotten and went on gave %q, %v; want it purged", got, err)
	}
}
