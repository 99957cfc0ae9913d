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
		must(t, store.Append(t.Context(), "s", stream, []byte(data)))
	}
	for i := range 2000 {
		must(t, store.Open(t.Context(), "s", strconv.Itoa(i)))
		add(strconv.Itoa(i), "event")
	}

	if _, err := eventsAfter(t, store, "0", 0); err == nil {
		t.Error("the oldest stream is still known")
	}
	add("1500", "late")
	if got, err := eventsAfter(t, store, "1500", 0); got != "late" || err != nil {
		t.Errorf("a stream that was emptied and went on gave %q, %v", got, err)
	}
	add("0", "late")
	if got, err := eventsAfter(t, store, "0", 0); !errors.Is(err, mcp.ErrEventsPurged) {
		t.Errorf("a stream that was forgotten and went on gave %q, %v; want it purged", got, err)
	}
}

func TestMemoryEventStoreLetsGoOfItsOldestEvents(t *testing.T) {
	store := mcp.NewMemoryEventStore(nil)
	for _, data := range []string{"aa", "bb", "cc"} {
		must(t, store.Append(t.Context(), "s", "1", []byte(data)))
	}
	store.SetMaxBytes(4)
	wantEqual(t, store.MaxBytes(), 4)
	wantErrorIs(t, errorOf(eventsAfter(t, store, "1", -1)), mcp.ErrEventsPurged)
	for index, want := range []string{"bbcc", "cc", "", ""} {
		got, err := eventsAfter(t, store, "1", index)
		must(t, err)
		wantEqual(t, got, want)
	}
	store.SetMaxBytes(0)
	wantEqual(t, store.MaxBytes(), 10<<20)
	wantPanic(t, func() { store.SetMaxBytes(-1) }, "negative")
}

// eventsAfter joins what a stream of the session "s" has after index.
func eventsAfter(t *testing.T, store mcp.EventStore, stream string, index int) (events string, err error) {
	for data, err := range store.After(t.Context(), "s", stream, index) {
		if err != nil {
			return "", err
		}
		events += string(data)
	}
	return events, nil
}
