package replicas

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store"
)

// formatVersion is that of records and messages. Each one there has been has a file in
// testdata. An entry of a log is a JSON-RPC message, or empty.
const formatVersion = 1

// largestRecord bounds what a client can make every one of its requests cost.
const largestRecord = 1 << 20

var errTooLarge = fmt.Errorf("a session's handshake and subscriptions are limited to %d bytes", largestRecord)

// A record is the shared state of a session.
type record struct {
	Format        int             `json:"format"`
	Principal     string          `json:"principal,omitempty"`
	Initialize    json.RawMessage `json:"initialize"`
	Version       string          `json:"protocolVersion"`
	Initialized   bool            `json:"initialized,omitempty"`
	LogLevel      string          `json:"logLevel,omitempty"`
	Subscriptions []string        `json:"subscriptions,omitempty"`
	// Stream names the log of the session's own stream, and Listener the latest GET for it.
	Stream   string `json:"stream,omitempty"`
	Listener string `json:"listener,omitempty"`

	revision int64
	expires  time.Time
	stored   []byte
}

// is reports whether r and other are one write. A store that loses its latest writes in
// a crash gives their revisions out again.
func (r record) is(other record) bool {
	return r.revision == other.revision && bytes.Equal(r.stored, other.stored)
}

// keyOf hides a session's id, which is a secret, from whoever can read the store.
func keyOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (h *Handler) load(ctx context.Context, key string) (record, error) {
	stored, err := h.store.Get(ctx, h.collection, key)
	if errors.Is(err, store.ErrNotFound) {
		return record{}, errEnded
	}
	r := record{revision: stored.Revision, expires: stored.Expires, stored: stored.Value}
	if err == nil {
		err = decode(stored.Value, &r, &r.Format)
	}
	if err != nil {
		return record{}, fmt.Errorf("reading a session: %w", err)
	}
	return r, nil
}

// save replaces the revision that r was read at, and returns r as it is then stored.
func (h *Handler) save(ctx context.Context, key string, r record) (record, error) {
	r.Format = formatVersion
	value, err := json.Marshal(r)
	if err == nil && len(value) > largestRecord {
		return record{}, errTooLarge
	}
	if err == nil {
		err = h.store.Put(ctx, h.collection, store.Record{Key: key, Value: value, Revision: r.revision, Expires: r.expires})
	}
	if err != nil {
		return record{}, fmt.Errorf("storing a session: %w", err)
	}
	r.revision, r.stored = r.revision+1, value
	return r, nil
}

// What a message says.
const (
	kindChanged  = "changed"  // the record has
	kindEnded    = "ended"    // the session has
	kindPosted   = "posted"   // Posted is a cancellation or an answer for some other copy
	kindAppended = "appended" // Stream has a new event
	kindResumed  = "resumed"  // a client reads Stream, and has had the events before Next
	kindRunning  = "running"  // in reply: Stream may get more events
	kindFinished = "finished" // in reply: it will not
	kindNews     = "news"     // Method and Resource are a change to the server
)

// A message goes to the other copies of a session or, if it is news, to all replicas.
type message struct {
	Format   int                                    `json:"format"`
	Kind     string                                 `json:"kind"`
	From     string                                 `json:"from,omitempty"`
	Posted   json.RawMessage                        `json:"posted,omitempty"`
	Stream   string                                 `json:"stream,omitempty"`
	Next     int                                    `json:"next,omitempty"`
	Method   string                                 `json:"method,omitempty"`
	Resource *mcp.ResourceUpdatedNotificationParams `json:"resource,omitempty"`
}

func (h *Handler) publish(ctx context.Context, topic string, m message) error {
	m.Format = formatVersion
	text, err := json.Marshal(m)
	if err == nil {
		err = h.store.Publish(ctx, topic, text)
	}
	if err != nil {
		return fmt.Errorf("publishing %q to the other replicas: %w", m.Kind, err)
	}
	return nil
}

// subscribe passes on the messages of a topic that are not from self.
func (h *Handler) subscribe(ctx context.Context, topic, self string, hear func(message)) (stop func(), err error) {
	stop, err = h.store.Subscribe(ctx, topic, func(text []byte) {
		var m message
		if err := decode(text, &m, &m.Format); err != nil {
			h.trouble(fmt.Errorf("reading a message from another replica: %w", err))
		} else if m.From != self {
			hear(m)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listening to the other replicas: %w", err)
	}
	return stop, nil
}

// decode reads text into v, of which format is a field.
func decode(text []byte, v any, format *int) error {
	if err := json.Unmarshal(text, v); err != nil {
		return err
	}
	if *format != formatVersion {
		return fmt.Errorf("it has format version %d, and this program reads %d", *format, formatVersion)
	}
	return nil
}
