package jsonrpc2

import (
	"cmp"

	"github.com/belay-mcp/belay/jsonrpc"
)

// Cancel withdraws the call with the given id. An id that names no call, or
// several, is ignored.
func (c *Conn) Cancel(id jsonrpc.ID, reason string) {
	c.mu.Lock()
	var match, shelved *Incoming
	var obstacle error
	matches := 0
	for in := range c.inFlight.all {
		switch {
		case in.req.ID != id || in.withdrawn != nil:
		case in.phase < committed:
			match = in
			matches++
		default:
			if in.unwanted = true; in.shelved != nil {
				shelved, obstacle = in, in.shelved
			}
		}
	}
	c.mu.Unlock()
	if shelved != nil {
		shelved.settle(obstacle)
	}
	if matches == 1 && id.IsValid() {
		match.Cancel(reason)
	}
}

// Cancel withdraws the call, unless it is one that cannot be cancelled.
func (in *Incoming) Cancel(reason string) {
	if !in.traits.Opening {
		in.Withdraw(reason)
	}
}

// Withdraw records that the peer no longer wants a response.
func (in *Incoming) Withdraw(reason string) {
	c, cause := in.conn, cancelled(reason)
	c.mu.Lock()
	if in.phase >= committed || in.withdrawn != nil {
		c.mu.Unlock()
		return
	}
	in.withdrawn = cause
	// A running handler, or a Write in progress, settles the call when it returns.
	idle := in.phase == ready && in.deferred || c.dequeue(in)
	c.mu.Unlock()

	in.cancel(cause)
	if s := in.traits.Stream; s != nil {
		s.Forgo(in)
	}
	if idle {
		in.settle(cause)
	}
}

// Shelve says why the response did not leave, and that it is kept for the peer to fetch.
// A peer that has cancelled will not do that, which makes the response undeliverable.
func (in *Incoming) Shelve(obstacle error) {
	in.conn.mu.Lock()
	in.shelved = obstacle
	unwanted := in.unwanted
	in.conn.mu.Unlock()
	if unwanted {
		in.settle(obstacle)
	}
}

// respond sends the response of a call whose handler has returned, or that will
// never have one.
func (in *Incoming) respond(reply Reply) {
	c := in.conn
	failure := reply.Err
	if failure == nil {
		failure = reply.Failure
	}
	gaveUp := failure != nil && in.Err() != nil && isContextError(in, failure)

	c.mu.Lock()
	in.phase = max(in.phase, ready)
	in.response = jsonrpc.Response{ID: in.req.ID, Result: reply.Result, Error: reply.Err}
	in.failure, in.rejected, in.worthy = failure, reply.Rejected, !reply.Rejected && !gaveUp && !in.background
	obstacle, notified := in.obstacle(), in.notified
	c.mu.Unlock()
	if obstacle == nil && notified {
		in.sending.Wait()
		c.mu.Lock()
		obstacle = in.obstacle()
		c.mu.Unlock()
	}
	if obstacle != nil {
		in.settle(obstacle)
		return
	}

	err := c.writeWatched(responseContext{in}, &in.response)
	c.mu.Lock()
	deferred := in.deferred && err == nil
	if deferred && in.withdrawn != nil {
		deferred, err = false, in.withdrawn
	}
	c.mu.Unlock()
	if !deferred {
		in.settle(err)
	}
}

// obstacle returns why the response must not be written, or nil. conn.mu is held.
func (in *Incoming) obstacle() error {
	if in.withdrawn == nil && in.conn.isReleased() {
		return in.conn.closing.ended()
	}
	return in.withdrawn
}

// settle fixes the outcome of a call, given why its response was not written, or
// nil if it was. Only the first caller has any effect.
func (in *Incoming) settle(obstacle error) {
	c := in.conn
	var hungUp error
	if s := in.traits.Stream; s != nil && obstacle != nil {
		if reason, ok := s.Cancels(obstacle); ok {
			hungUp = cancelled(reason)
		}
	}
	c.mu.Lock()
	if in.phase == settled {
		c.mu.Unlock()
		return
	}
	if in.phase < committed {
		in.withdrawn = cmp.Or(in.withdrawn, hungUp)
	}
	in.phase = settled
	outcome := Outcome{Request: in.req, Incoming: true, Start: in.start, Background: in.background}
	switch {
	case obstacle == nil && in.rejected:
		outcome.Kind, outcome.Err = Rejected, in.failure
	case obstacle == nil:
		outcome.Kind, outcome.Err = Answered, in.failure
	case in.withdrawn != nil:
		outcome.Kind, outcome.Err, outcome.Lost = Cancelled, in.withdrawn, in.worthy
	default:
		if c.isReleased() {
			// Closing the transport fails a blocked Write, whose error does not say why.
			obstacle = Tag(c.closing.ended(), obstacle)
		}
		outcome.Kind, outcome.Err, outcome.Lost = Undeliverable, obstacle, in.worthy
	}
	if in.background {
		c.background--
	}
	c.inFlight.remove(in)
	c.spend(in)
	c.reading.notePace(in)
	c.unsettled++
	c.mu.Unlock()

	defer c.paid()
	in.cancel(nil)
	runHook(c, func() {
		for _, f := range in.after {
			f(outcome)
		}
		c.owner.Report(in, outcome)
	})
}

// paid says that a report or notice which was owed has been made.
func (c *Conn) paid() {
	c.mu.Lock()
	c.unsettled--
	c.closing.nudge()
	c.mu.Unlock()
}
