// Package memnet is an in-memory network for tests. Its connections buffer,
// block, time out and close much as TCP's do, and they work inside a
// testing/synctest bubble, where real sockets would keep time from advancing.
package memnet

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// backlog is how many connections may wait for Accept before Dial blocks.
const backlog = 128

var addrCount atomic.Uint32

// nextAddr makes up a loopback address with a port in the dynamic range.
func nextAddr() *net.TCPAddr {
	const first, count = 49152, 16384
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: first + int(addrCount.Add(1)%count)}
}

// A Listener is a [net.Listener] that only its own Dial method can reach.
type Listener struct {
	addr *net.TCPAddr

	mu      sync.Mutex
	changed sync.Cond
	waiting []*conn
	closed  bool
}

// Listen returns a new Listener.
func Listen() *Listener {
	l := &Listener{addr: nextAddr()}
	l.changed.L = &l.mu
	return l
}

// Addr returns a made-up loopback address.
func (l *Listener) Addr() net.Addr { return l.addr }

// Dial connects to l. As with TCP, it need not wait for Accept, and it is
// refused once l is closed.
func (l *Listener) Dial(ctx context.Context) (net.Conn, error) {
	stop := context.AfterFunc(ctx, l.wake)
	defer stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) == backlog && ctx.Err() == nil {
		l.changed.Wait()
	}
	switch {
	case ctx.Err() != nil:
		return nil, l.opError("dial", ctx.Err())
	case l.closed:
		return nil, l.opError("dial", syscall.ECONNREFUSED)
	}
	client, server := newConnPair(nextAddr(), l.addr)
	l.waiting = append(l.waiting, server)
	l.changed.Broadcast()
	return client, nil
}

// Accept waits for the next connection.
func (l *Listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) == 0 {
		if l.closed {
			return nil, l.opError("accept", net.ErrClosed)
		}
		l.changed.Wait()
	}
	c := l.waiting[0]
	l.waiting = l.waiting[1:]
	l.changed.Broadcast()
	return c, nil
}

// Close stops listening and closes the connections that were not yet accepted.
// It may be called more than once.
func (l *Listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.waiting {
		_ = c.Close() // fails only the second time
	}
	l.waiting, l.closed = nil, true
	l.changed.Broadcast()
	return nil
}

func (l *Listener) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Broadcast()
}

func (l *Listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: l.addr, Err: err}
}
