package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A client is a connected session of one of the Go SDKs. It answers every
// elicitation with the name Ada.
type client interface {
	revision() string
	toolNames(ctx context.Context) ([]string, error)
	callTool(ctx context.Context, name string, args map[string]any) (toolResult, error)
	readNote(ctx context.Context) (string, error)
	greet(ctx context.Context, name string) (string, error)
}

// A dialer connects a client that offers a revision and calls onProgress for
// each progress notification.
type dialer func(t *testing.T, e endpoint, offer string, onProgress func()) client

type toolResult struct {
	Text       string
	Structured string // as fmt prints it, since the SDKs decode numbers to different types
	IsError    bool
}

func printed(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// A pairing is one way to connect a client and a server.
type pairing struct {
	name  string
	serve func(*testing.T) endpoint
	offer string // the revision that the client asks for
	want  string // the one that they agree on
	// What the client and server have no means to do.
	noElicit, noCancel bool
}

func (p pairing) String() string { return p.name + "/" + p.offer }

// agreeing returns a pairing for each revision, which the server accepts.
func agreeing(name string, serve func(*testing.T) endpoint, revisions ...string) []pairing {
	var pairings []pairing
	for _, revision := range revisions {
		pairings = append(pairings, pairing{name: name, serve: serve, offer: revision, want: revision})
	}
	return pairings
}

// fallingBack pairs a modern client with a server that has the legacy era only.
func fallingBack(name string, serve func(*testing.T) endpoint) []pairing {
	return []pairing{{name: name, serve: serve, offer: modern, want: legacy}}
}

// sessionless pairs a legacy client with a stateless server, which can neither
// call it nor tell whose request a cancellation names.
func sessionless(name string, serve func(*testing.T) endpoint) []pairing {
	return []pairing{{name: name, serve: serve, offer: legacy, want: legacy, noElicit: true, noCancel: true}}
}

// testPairings has a client use all of each server.
func testPairings(t *testing.T, dial dialer, pairings ...[]pairing) {
	t.Parallel()
	for _, p := range slices.Concat(pairings...) {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			ctx := testContext(t)
			waitCtx, cancelWait := context.WithCancel(ctx)
			defer cancelWait()
			c := dial(t, p.serve(t), p.offer, cancelWait)
			if got := c.revision(); got != p.want {
				t.Fatalf("revision = %s, want %s", got, p.want)
			}

			names, err := c.toolNames(ctx)
			slices.Sort(names)
			expect(t, "tools", names, err, []string{"add", "ask", "await_cancel", "fail", "wait"})

			sum, err := c.callTool(ctx, "add", map[string]any{"a": 2, "b": 3})
			want := toolResult{Text: `{"sum":5}`, Structured: "map[sum:5]"}
			if p.want < "2025-06-18" {
				// Structured content came later. Some servers send it regardless.
				sum.Structured, want.Structured = "", ""
			}
			expect(t, "add", sum, err, want)

			failure, err := c.callTool(ctx, "fail", map[string]any{})
			expect(t, "fail", failure, err, toolResult{Text: "out of rope", IsError: true})

			note, err := c.readNote(ctx)
			expect(t, "test://note", note, err, noteText)

			greeting, err := c.greet(ctx, "Grace")
			expect(t, "greet", greeting, err, "Hello, Grace")

			if !p.noElicit && p.want >= "2025-06-18" {
				answer, err := c.callTool(ctx, "ask", map[string]any{})
				expect(t, "ask", answer, err, toolResult{Text: "Hello, Ada"})
			}
			if !p.noCancel {
				if _, err := c.callTool(waitCtx, "wait", map[string]any{}); !errors.Is(err, context.Canceled) {
					t.Fatalf("wait: got error %v, want it cancelled at its first progress", err)
				}
				seen, err := c.callTool(ctx, "await_cancel", map[string]any{})
				expect(t, "await_cancel", seen, err, toolResult{Text: "cancelled"})
			}
		})
	}
}

func expect[T any](t *testing.T, what string, got T, err error, want T) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// The parts of the server that the Go SDKs share.

const noteText = "Check the knot: ✓\nthen climb."

var errOutOfRope = errors.New("out of rope")

var nameForm = map[string]any{
	"type":       "object",
	"properties": map[string]any{"name": map[string]any{"type": "string"}},
	"required":   []string{"name"},
}

type addArgs struct {
	A int `json:"a"`
	B int `json:"b"`
}

type addResult struct {
	Sum int `json:"sum"`
}

// A cancelWatch lets one call learn that another was cancelled.
type cancelWatch struct {
	once sync.Once
	seen chan struct{}
}

func newCancelWatch() *cancelWatch { return &cancelWatch{seen: make(chan struct{})} }

func (w *cancelWatch) block(ctx context.Context) error {
	select {
	case <-ctx.Done():
		w.once.Do(func() { close(w.seen) })
		return ctx.Err()
	case <-time.After(patience):
		return errors.New("never cancelled")
	}
}

func (w *cancelWatch) await(ctx context.Context) error {
	select {
	case <-w.seen:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return errors.New("no call was cancelled")
	}
}
