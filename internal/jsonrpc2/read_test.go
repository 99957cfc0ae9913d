package jsonrpc2_test

import (
	"io"
	"testing"
	"time"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
)

// A guardedPeer has a sentry whose alarm the test raises.
type guardedPeer struct {
	*peer
	posts int
	alarm func()
}

func (g *guardedPeer) Sentry() jsonrpc2.Sentry { return g }
func (g *guardedPeer) Post(alarm func())       { g.posts, g.alarm = g.posts+1, alarm }

func (g *guardedPeer) Recall() bool {
	posted := g.alarm != nil
	g.alarm = nil
	return posted
}

// withQuickRun runs test once the connection has answered calls 1 to 8 at once.
func withQuickRun(t *testing.T, test func(*guardedPeer)) {
	g := new(guardedPeer)
	withReader(t, func(p *peer) jsonrpc2.Reader {
		g.peer = p
		return g
	}, func(p *peer) {
		for n := range 8 {
			p.calls(n + 1)
			<-p.written
			p.wantOutcome(jsonrpc2.Answered)
		}
		test(g)
	})
}

func TestReaderRunsCallsOnlyWhileTheyAreQuick(t *testing.T) {
	withQuickRun(t, func(g *guardedPeer) {
		g.handle = func(*jsonrpc2.Incoming) jsonrpc2.Reply {
			time.Sleep(time.Millisecond)
			return success
		}
		for n := range 3 {
			g.calls(9 + n)
			time.Sleep(time.Second)
		}
		g.wantWritten("response:9 response:10 response:11")
		if g.posts != 1 {
			g.Errorf("the sentry was posted %d times, want 1", g.posts)
		}
	})
}

func TestSentryRelievesAReaderThatIsInAHandler(t *testing.T) {
	withQuickRun(t, func(g *guardedPeer) {
		g.handle = func(in *jsonrpc2.Incoming) jsonrpc2.Reply {
			if in.Request().ID == id(9) {
				return untilEnded(in)
			}
			return success
		}
		g.calls(9)
		go g.alarm()
		g.alarm = nil
		g.calls(10)
		g.wantWritten("response:10")
		g.wantOutcome(jsonrpc2.Answered)

		g.conn.Cancel(id(9), "")
		g.wantOutcome(jsonrpc2.Cancelled)
		g.says(nil, io.EOF) // A second reader would end the loop again, and panic.
		if err := g.conn.Wait(); err != nil {
			g.Error(err)
		}
	})
}
