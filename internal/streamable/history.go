package streamable

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/jsonrpc"
)

const (
	// storeTime bounds each use of the store.
	storeTime = 10 * time.Second
	// fetchTime is how long a stored answer waits for its client to come back.
	fetchTime = 5 * time.Minute
	// maxDropped is how many streams with a withdrawn answer a session remembers.
	maxDropped = 1024
)

// A Store keeps the messages of streams, numbered from zero, for resumption.
type Store interface {
	Open(ctx context.Context, sessionID, streamID string) error
	Append(ctx context.Context, sessionID, streamID string, data []byte) error
	After(ctx context.Context, sessionID, streamID string, index int) iter.Seq2[[]byte, error]
	SessionClosed(ctx context.Context, sessionID string) error
}

// A history is the part of a stream that makes it resumable.
type history struct {
	id        string
	announced atomic.Bool // the client has been sent an event id

	// turn is held from storing a message until it is queued, and during a
	// replay, so that the store and the wire agree on the order.
	turn chan struct{}
	next int // guarded by turn

	// Guarded by the session's mutex.
	storing   bool // an answer is on its way to unfetched
	unfetched []*storedAnswer
}

func newHistory(id string) *history { return &history{id: id, turn: make(chan struct{}, 1)} }

func (h *history) eventID(index int) string { return h.id + "_" + strconv.Itoa(index) }

func (h *history) take(ctx context.Context) error {
	select {
	case h.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return jsonrpc2.Tag(jsonrpc2.ContextError(ctx), jsonrpc2.ErrNotSent)
	}
}

func (h *history) release() { <-h.turn }

// stopTimers is called with the session's mutex held.
func (h *history) stopTimers() {
	if h != nil {
		for _, a := range h.unfetched {
			a.timer.Stop()
		}
	}
}

// openHistory makes a POST's stream resumable.
func (s *Stream) openHistory() error {
	ctx, cancel := context.WithTimeout(s.ctx, storeTime)
	defer cancel()
	store, log := s.session.opts.Store, newHistory(rand.Text())
	if err := store.Open(ctx, s.session.id, log.id); err != nil {
		return err
	}
	if s.post.Polling {
		// The priming event takes a place, so that event ids are the store's indexes.
		if err := store.Append(ctx, s.session.id, log.id, nil); err != nil {
			return err
		}
		log.next++
	}
	s.log = log
	return nil
}

// prime gives the client an id to resume from before there is anything to say.
func (s *Stream) prime(resp *response) {
	if s.log != nil && s.post.Polling {
		s.log.announced.Store(true)
		resp.post("event: prime\nid: " + s.log.eventID(0) + "\ndata: \n\n")
	}
}

// record stores a message and sends it on the current response, if there is one.
func (s *Stream) record(ctx context.Context, msg jsonrpc.Message, ticket jsonrpc2.Ticket, in *jsonrpc2.Incoming) error {
	log := s.log
	if err := log.take(ctx); err != nil {
		return err
	}
	defer log.release()
	answer, isAnswer := msg.(*jsonrpc.Response)
	if isAnswer {
		if !s.beginStoring(answer.ID) {
			return errEnded
		}
		defer s.endStoring()
		defer s.resolve(answer.ID, in)
	} else if ticket != nil && !ticket.Commit() {
		return nil
	}

	id, storeErr := s.store(ctx, msg)
	resumable := storeErr == nil && log.announced.Load()
	if resumable && isAnswer && ticket != nil {
		ticket = s.awaitFetch(log.next-1, ticket)
	} else if resumable {
		// It is safe, so its sender waits for room only. It does so even if ctx ends, since
		// the stream must not skip what is stored.
		ticket, ctx = unwatched{}, context.WithoutCancel(ctx)
	}
	err := s.whyLost()
	if resp := s.current(); resp != nil {
		err = resp.send(ctx, ticket, func(dst []byte) []byte { return appendEvent(dst, id, msg) })
	}
	switch {
	case resumable:
		return nil
	case err == nil && storeErr == nil:
		log.announced.Store(true)
	case err == nil:
		s.session.opts.Trouble(storeErr)
	case storeErr != nil:
		return &jsonrpc2.MessageError{Err: errors.Join(err, storeErr)}
	}
	return err
}

// beginStoring reports false if the call has been cancelled. Otherwise it keeps the
// stream open, so that no replay finds the answer without its ticket.
func (s *Stream) beginStoring(id jsonrpc.ID) bool {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	s.log.storing = slices.ContainsFunc(s.calls, func(c call) bool { return c.id == id })
	return s.log.storing
}

func (s *Stream) endStoring() {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	s.log.storing = false
	s.session.forgetIfFinished(s)
}

// store returns the message's event id. The caller holds the turn.
func (s *Stream) store(ctx context.Context, msg jsonrpc.Message) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
	defer cancel()
	if err := s.session.opts.Store.Append(ctx, s.session.id, s.log.id, jsonrpc.AppendMessage(nil, msg)); err != nil {
		return "", fmt.Errorf("storing an event: %w", err)
	}
	s.log.next++
	return s.log.eventID(s.log.next - 1), nil
}

// A storedAnswer is the ticket of a response that is safe in the store. A write
// that fails leaves its outcome open, since the client may come back for it.
type storedAnswer struct {
	jsonrpc2.Ticket
	stream *Stream
	index  int
	timer  *time.Timer
}

var errNeverFetched = lost(fmt.Errorf("the client did not resume it within %v", fetchTime))

func (s *Stream) awaitFetch(index int, ticket jsonrpc2.Ticket) *storedAnswer {
	ticket.Defer()
	a := &storedAnswer{Ticket: ticket, stream: s, index: index}
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	a.timer = time.AfterFunc(fetchTime, func() { a.settle(errNeverFetched) })
	if s.session.closed {
		a.timer.Stop()
	}
	s.log.unfetched = append(s.log.unfetched, a)
	return a
}

func (a *storedAnswer) Finish(err error) {
	if err == nil {
		a.settle(nil)
	}
}

func (a *storedAnswer) settle(err error) {
	st, s := a.stream, a.stream.session
	s.mu.Lock()
	a.timer.Stop()
	st.log.unfetched = slices.DeleteFunc(st.log.unfetched, func(other *storedAnswer) bool { return other == a })
	if err != nil {
		// It is reported as lost, so no later replay may deliver it after all.
		s.dropped = append(s.dropped[max(0, len(s.dropped)-maxDropped+1):], st.log.eventID(a.index))
	}
	s.forgetIfFinished(st)
	s.mu.Unlock()
	a.Ticket.Finish(err)
}
