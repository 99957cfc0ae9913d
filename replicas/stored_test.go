package replicas_test

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Whatever a store holds or carries, each request is answered, and other sessions go on.
func FuzzStoredState(f *testing.F) {
	const kept = `{"format":1,"initialize":{"protocolVersion":"2025-11-25","capabilities":{}},"protocolVersion":"2025-11-25","stream":"A"}`
	for _, message := range []string{
		`{"format":1,"kind":"resumed","stream":"A","next":-5}`,
		`{"format":1,"kind":"posted","posted":{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}}`,
		`{"format":1,"kind":"posted","posted":[]}`,
		`{"format":1,"kind":"news","method":"notifications/resources/updated"}`,
		`{"format":1,"kind":"ended"}`,
	} {
		f.Add([]byte(kept), []byte(message))
	}
	for _, record := range []string{
		`{"format":1}`, `{"format":1,"initialize":7}`, `{"format":2}`,
		`{"format":1,"initialize":null,"protocolVersion":"2026-07-28","logLevel":"loud","subscriptions":["",""]}`,
	} {
		f.Add([]byte(record), []byte(`{"format":1,"kind":"changed"}`))
	}
	f.Fuzz(func(t *testing.T, record, message []byte) {
		withFleet(t, defaults, func(f *fleet) {
			id, other := f.open(), f.open()
			call := f.do(0, "POST", id, callOf("work", `{"minutes":1}`))
			stream, _, _ := strings.Cut(call.lastEventID(), "_")
			stored, err := f.store.Get(f.Context(), "replicas", keyOf(id))
			f.check(err)
			stored.Value = record
			f.check(f.store.Put(f.Context(), "replicas", stored))
			for _, topic := range []string{"replicas/news", "replicas/" + stored.Key} {
				f.check(f.store.Publish(f.Context(), topic, bytes.ReplaceAll(message, []byte(`"A"`), []byte(strconv.Quote(stream)))))
			}
			for replica := range f.handlers {
				f.do(replica, "GET", id, "")
				f.do(replica, "POST", id, `{"jsonrpc":"2.0","id":2,"method":"ping"}`).wantEnded()
				f.do(replica, "POST", other, callOf("who", "{}")).want(200, "hello bob", 1)
			}
			time.Sleep(time.Minute)
			call.wantEnded()
		})
	})
}
