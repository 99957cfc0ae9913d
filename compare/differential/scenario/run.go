package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// A Transcript holds what a scenario saw, as JSON, under keys of the form
// "step: observer". Only the values under one key are in order, so that
// goroutines that race do not change a transcript.
type Transcript map[string][]json.RawMessage

// Play runs the scenario and returns what it saw.
func (s Scenario) Play(ctx context.Context) Transcript {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	r := &run{ctx: ctx, current: "start", seen: Transcript{}}
	s.play(r)

	r.mu.Lock()
	seen, cleanups := maps.Clone(r.seen), r.cleanups
	r.mu.Unlock()
	cancel()
	// Concurrently, because one Close may wait for what another ends.
	var wg sync.WaitGroup
	for _, f := range cleanups {
		wg.Go(f)
	}
	if !s.RealTime {
		time.Sleep(time.Hour)
	}
	wg.Wait()
	return seen
}

// A run is one scenario being played.
type run struct {
	ctx context.Context

	mu       sync.Mutex
	current  string
	seen     Transcript
	cleanups []func()
}

// step names what the scenario does next.
func (r *run) step(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = name
}

// fields is an observation with named parts.
type fields map[string]any

// see writes down one observation in the current step.
func (r *run) see(observer string, v any) {
	data, err := json.Marshal(describe(v))
	if err != nil {
		data = must(json.Marshal(describe(err)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := r.current + ": " + observer
	r.seen[key] = append(slices.Clip(r.seen[key]), data)
}

// returned writes down what a call returned, and lets its effects arrive.
func (r *run) returned(v any, err error) {
	r.see("caller", outcome(v, err))
	settle()
}

// done is returned for a call that has no result.
func (r *run) done(err error) { r.returned(nil, err) }

// try writes down whether f panics.
func (r *run) try(step string, f func()) {
	r.step(step)
	defer func() {
		if v := recover(); v != nil {
			r.see("caller", fields{"panic": fields{"wording": fmt.Sprint(v)}})
		}
	}()
	f()
	r.see("caller", fields{})
}

// closeLater closes c once the transcript is complete.
func (r *run) closeLater(c io.Closer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Many scenarios break c on purpose; those about closing call Close themselves.
	r.cleanups = append(r.cleanups, func() { _ = c.Close() })
}

// within returns a context that ends after d.
func (r *run) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cancel)
	return ctx
}

func outcome(v any, err error) any {
	if err != nil {
		return err
	}
	return fields{"value": v}
}

// describe replaces errors by all that a program can learn from them.
func describe(v any) any {
	switch v := v.(type) {
	case error:
		return fields{"error": describeError(v)}
	case fields:
		described := fields{}
		for name, part := range v {
			described[name] = describe(part)
		}
		return described
	}
	return v
}

func describeError(err error) fields {
	f := fields{"wording": err.Error()}
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		f["code"] = wire.Code
		if wire.Data != nil {
			f["data"] = wire.Data
		}
	}
	for name, target := range map[string]error{
		"ErrConnectionClosed": mcp.ErrConnectionClosed,
		"ErrSessionMissing":   mcp.ErrSessionMissing,
		"ErrEventsPurged":     mcp.ErrEventsPurged,
		"EOF":                 io.EOF,
		"ErrClosedPipe":       io.ErrClosedPipe,
		"Canceled":            context.Canceled,
		"DeadlineExceeded":    context.DeadlineExceeded,
	} {
		if errors.Is(err, target) {
			f[name] = true
		}
	}
	return f
}

// settle passes enough virtual time for all that is under way to finish.
func settle() { time.Sleep(100 * time.Millisecond) }

// must is for setting a scenario up, which has to work on both SDKs.
func must[V any](v V, err error) V {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func typeOf(v any) string { return fmt.Sprintf("%T", v) }
