package jsonrpc2

import (
	"context"
	"fmt"
	"time"
)

// noticeTime bounds the attempt to tell the peer of an abandoned call.
const noticeTime = 30 * time.Second

// giveUp settles a call that the peer may still be working on. conn.mu is held.
func (out *Outgoing) giveUp(kind Kind, err error) {
	if out.settle(kind, err) {
		out.owed = true
		out.conn.unsettled++
		out.holdResponse()
		out.notifyPeer()
	}
}

// holdResponse keeps the notice of a call that a handler made ahead of that handler's
// response, if the response ends the stream that both take. conn.mu is held.
func (out *Outgoing) holdResponse() {
	in := From(out)
	if in == nil || in.conn != out.conn || !in.req.IsCall() || in.phase >= ready || in.withdrawn != nil {
		return
	}
	if s := in.traits.Stream; s != nil && s.CarriesRequests() {
		out.holds, in.notified = in, true
		in.sending.Add(1)
	}
}

func (out *Outgoing) releaseResponse() {
	if out.holds != nil {
		out.holds.sending.Done()
	}
}

// notifyPeer sends the notice that is owed, once it cannot overtake the request.
// conn.mu is held.
func (out *Outgoing) notifyPeer() {
	if !out.owed || out.writing {
		return
	}
	c := out.conn
	out.owed = false
	if !out.sent || c.isReleased() {
		out.releaseResponse()
		c.unsettled--
		c.closing.nudge()
		return
	}
	go func() {
		defer c.paid()
		if err := out.writeNotice(); err != nil && !out.background && !c.isReleased() {
			c.owner.Trouble(context.WithoutCancel(out), fmt.Errorf("telling the peer that %q was given up: %w", out.req.Method, err))
		}
	}()
}

func (out *Outgoing) writeNotice() error {
	defer out.releaseResponse()
	c := out.conn
	notice := c.owner.Notice(&out.req, out.err)
	if notice == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(noticeContext{lifetime{c}, context.WithoutCancel(out), out.holds}, noticeTime)
	defer cancel()
	return c.write(ctx, notice)
}

// noticeContext has the values of a call and the lifetime of its connection.
type noticeContext struct {
	lifetime
	values context.Context
	holds  *Incoming
}

func (n noticeContext) Value(key any) any {
	if key == (incomingKey{}) {
		return n.holds // The stream of a call that does not wait may end under the notice.
	}
	return n.values.Value(key)
}
