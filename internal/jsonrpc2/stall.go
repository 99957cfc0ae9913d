package jsonrpc2

import (
	"context"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// stallWatch bounds how long a transport that we did not write may sit on
// responses and notifications. It is guarded by Conn.mu.
type stallWatch struct {
	timer   *time.Timer
	blocked int // Writes in progress
}

func (w *stallWatch) stop() {
	if w != nil {
		w.timer.Stop()
	}
}

// writeWatched is write under Options.Stall.
func (c *Conn) writeWatched(ctx context.Context, msg jsonrpc.Message) error {
	limit := c.opts.Stall
	if limit <= 0 {
		return c.write(ctx, msg)
	}
	c.mu.Lock()
	if c.stall == nil {
		c.stall = &stallWatch{timer: time.AfterFunc(limit, func() {
			c.Abort(Limitf("%w: nothing could be written for %v (WriteStallTimeout)", ErrStreamLost, limit))
		})}
	}
	w := c.stall
	if w.blocked++; w.blocked == 1 {
		w.timer.Reset(limit)
	}
	c.mu.Unlock()

	err := c.write(ctx, msg)

	c.mu.Lock()
	defer c.mu.Unlock()
	if w.blocked--; w.blocked == 0 {
		w.timer.Stop()
	} else {
		w.timer.Reset(limit)
	}
	return err
}
