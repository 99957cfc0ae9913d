package jsonrpc2

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/belay-mcp/belay/jsonrpc"
)

// Reading never waits for a handler, so each queue needs a limit of its own.
const (
	maxQueuedNotifications = 1 << 16
	maxNotificationBacklog = 32 << 20
	maxBackground          = 10_000
	maxRefusals            = 1024
)

var errShuttingDown = Unavailable(errors.New("the session is closing and takes no new requests"))

func (in *Incoming) keepsOrder() bool { return !in.req.IsCall() || in.traits.Opening }

// admit queues or refuses a message. It reports whether the message has begun
// instead, and is the caller's to run; a call does that only if it is asked to.
func (c *Conn) admit(in *Incoming, runHere bool) (begun bool) {
	if !in.req.IsCall() {
		return c.admitNotification(in)
	}
	c.mu.Lock()
	c.inFlight.push(in)
	behind := c.head != nil
	switch {
	case c.closing != nil || in.withdrawn != nil:
		in.tooLate = c.closing != nil
		c.refuseAndUnlock(in, errShuttingDown)
		return false
	case !behind && (runHere || in.keepsOrder() || c.jumpsQueue(in)) && c.begin(in):
		c.mu.Unlock()
		return true
	case c.waiting-(c.opts.MaxHandlers-c.running) >= c.opts.MaxHandlers:
		c.refuseAndUnlock(in, Unavailable(Limitf(
			"overloaded: %d requests are waiting in this session (MaxConcurrentRequests)", c.opts.MaxHandlers)))
		return false
	case behind:
		c.ordered.push(in)
	default:
		c.due.push(in)
		c.recruit()
	}
	c.waiting++
	c.mu.Unlock()
	return false
}

// jumpsQueue reports whether in is a probe that might wait for a handler to end. c.mu is held.
func (c *Conn) jumpsQueue(in *Incoming) bool {
	return in.traits.Probe && c.running+c.waiting >= c.opts.MaxHandlers
}

// recruit sees to it that a goroutine is on its way to any call that could start.
// One is enough: it recruits the next before it runs a handler. So a handler that
// blocks holds up nobody, while a burst of quick ones shares a few warm stacks.
// c.mu is held.
func (c *Conn) recruit() {
	if c.recruited || c.due.first == nil || c.running >= c.opts.MaxHandlers {
		return
	}
	c.recruited = true
	go func() {
		c.mu.Lock()
		c.recruited = false
		in := c.takeDue()
		c.mu.Unlock()
		c.work(in)
	}()
}

// takeDue begins the next call that can start, if any, and returns it. c.mu is held.
func (c *Conn) takeDue() *Incoming {
	in := c.due.first
	if in == nil || !c.begin(in) {
		return nil
	}
	c.dequeue(in)
	c.recruit()
	return in
}

func (c *Conn) admitNotification(in *Incoming) (begun bool) {
	c.mu.Lock()
	if c.closing != nil && c.closing.expired {
		c.mu.Unlock()
		return false
	}
	if c.ordered.len >= maxQueuedNotifications || c.backlog > maxNotificationBacklog {
		err := Limitf("dropped a %q notification: %d are waiting for their handlers", in.req.Method, c.ordered.len)
		c.mu.Unlock()
		c.owner.Trouble(in, err)
		return false
	}
	defer c.mu.Unlock()
	if out := c.tagged[in.traits.Tag]; out != nil {
		in.progressOf = out
		out.progress++
	}
	if c.head == nil {
		c.begin(in)
		return true
	}
	// Its params are part of a frame that may be far larger.
	in.req = &jsonrpc.Request{Method: in.req.Method, Params: bytes.Clone(in.req.Params), Extra: in.req.Extra}
	c.ordered.push(in)
	c.backlog += in.weight()
	return false
}

func (in *Incoming) weight() int { return len(in.req.Method) + len(in.req.Params) + in.traits.Baggage }

// begin marks a message as running, unless it needs a handler slot and none is
// free. c.mu is held.
func (c *Conn) begin(in *Incoming) bool {
	switch {
	case in.keepsOrder():
		c.head = in
	case c.running < c.opts.MaxHandlers || c.running == c.opts.MaxHandlers && in.traits.Probe:
		c.running++
		in.holdsSlot = true
	default:
		return false
	}
	in.phase = running
	return true
}

// dequeue takes a message out of the queue that it waits in, if any. c.mu is held.
func (c *Conn) dequeue(in *Incoming) bool {
	queue := in.links[queueLink].owner
	if queue == nil {
		return false
	}
	queue.remove(in)
	if in.req.IsCall() {
		c.waiting--
	} else {
		c.backlog -= in.weight()
	}
	return true
}

// refuseAndUnlock answers a call that will not run, and releases c.mu.
func (c *Conn) refuseAndUnlock(in *Incoming, err error) {
	in.phase = running
	c.refusing++
	flooded := c.refusing > maxRefusals
	c.mu.Unlock()
	refuse := func() {
		in.respond(Reply{Err: err, Rejected: true})
		c.mu.Lock()
		c.refusing--
		c.mu.Unlock()
	}
	if flooded {
		refuse() // A peer that sends and does not read is made to wait.
	} else {
		go refuse()
	}
}

// work handles in, and then whatever its end made room for.
func (c *Conn) work(in *Incoming) {
	for in != nil {
		in = c.run(in)
	}
}

// run handles one message and returns the next for this goroutine, or nil.
func (c *Conn) run(in *Incoming) (next *Incoming) {
	var reply Reply
	returned := false
	defer func() {
		if !returned {
			reply = c.recovered(in, recover())
		}
		if in.req.IsCall() {
			in.respond(reply)
		} else {
			in.cancel(nil)
		}
		c.mu.Lock()
		next = c.stepAside(in)
		c.mu.Unlock()
		if !returned && next != nil {
			go c.work(next) // After runtime.Goexit this goroutine cannot go on.
			next = nil
		}
	}()
	if in.req.IsCall() {
		reply = handleCall(in)
	} else {
		handleNotification(in)
	}
	returned = true
	return nil
}

func (c *Conn) recovered(in *Incoming, value any) Reply {
	if value == nil {
		value = "runtime.Goexit"
	}
	fault := &PanicError{Method: in.req.Method, Value: value, Stack: debug.Stack()}
	c.owner.Trouble(in, fault)
	// The panic's value may hold secrets, so the peer is not told it.
	wire := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fmt.Sprintf("internal error in %q", in.req.Method)}
	return Reply{Err: Tag(wire, fault)}
}

// stepAside gives up what in holds: a handler slot, or the head of the order. It
// returns a message that has begun in its place, or nil. c.mu is held.
func (c *Conn) stepAside(in *Incoming) (next *Incoming) {
	c.closing.nudge()
	if in.progressOf != nil {
		in.progressOf.progressHandled()
		in.progressOf = nil
	}
	if in.holdsSlot {
		in.holdsSlot = false
		c.running--
		return c.takeDue()
	}
	if c.head != in {
		return nil
	}
	c.head = nil
	for first := range c.ordered.all {
		c.dequeue(first)
		if first.keepsOrder() {
			c.begin(first)
			c.recruit()
			return first
		}
		if c.jumpsQueue(first) && c.begin(first) {
			go c.work(first)
			continue
		}
		c.due.push(first)
		c.waiting++
	}
	return c.takeDue()
}

// letOthersRun is stepAside for a handler that has not returned. c.mu is held.
func (c *Conn) letOthersRun(in *Incoming) {
	if next := c.stepAside(in); next != nil {
		go c.work(next)
	}
}

// Background marks a call that stays open for the SDK's own ends. It no longer
// counts as a running handler, and its context ends as soon as closing begins.
func (in *Incoming) Background() error {
	c := in.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closing != nil:
		in.cancel(c.closing.ended())
	case c.background >= maxBackground:
		return Unavailable(Limitf("overloaded: this session has %d open subscriptions", c.background))
	}
	in.background = true
	c.background++
	c.letOthersRun(in)
	return nil
}
