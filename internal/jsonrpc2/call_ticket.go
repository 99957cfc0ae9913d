package jsonrpc2

import "github.com/belay-mcp/belay/jsonrpc"

// Value lets [TicketFor] find out.
func (out *Outgoing) Value(key any) any {
	switch key.(type) {
	case ticketKey:
		return out
	case mustNotWait:
		return nil
	}
	return out.Context.Value(key)
}

func (out *Outgoing) ticketFor(msg jsonrpc.Message) Ticket {
	if m, ok := msg.(*jsonrpc.Request); ok && m.ID == out.req.ID {
		return out
	}
	return nil
}

// Defer implements [Ticket].
func (out *Outgoing) Defer() (busy bool) {
	c := out.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	out.deferred = true
	return len(c.calls) > 1
}

// Commit implements [Ticket].
func (out *Outgoing) Commit() bool {
	out.conn.mu.Lock()
	defer out.conn.mu.Unlock()
	out.sent = out.sent || out.kind == ""
	return out.kind == ""
}

// Finish implements [Ticket].
func (out *Outgoing) Finish(err error) {
	if err == nil {
		return
	}
	out.conn.noteWriteError(err)
	out.conn.mu.Lock()
	defer out.conn.mu.Unlock()
	if !out.sent {
		err = Tag(err, ErrNotSent)
	}
	out.settle(Failed, err)
}
