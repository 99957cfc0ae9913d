package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// BufferSize is how many unread bytes each direction of a connection holds.
const BufferSize = 256 << 10

// A stream is one direction of a connection. It waits on a sync.Cond because
// testing/synctest counts that, unlike a mutex, as durably blocked.
type stream struct {
	mu      sync.Mutex
	changed sync.Cond
	buf     bytes.Buffer
	reader  streamEnd
	writer  streamEnd
	writing bool // a Write is under way, and others wait their turn
}

type streamEnd struct {
	closed   bool
	deadline time.Time
	timer    *time.Timer // wakes waiters at the deadline
}

func newStream() *stream {
	s := new(stream)
	s.changed.L = &s.mu
	return s
}

// err returns why this end cannot be used, if it cannot.
func (e *streamEnd) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case !e.deadline.IsZero() && !time.Now().Before(e.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch err := s.reader.err(); {
		case err != nil:
			return 0, err
		case s.buf.Len() > 0 || len(p) == 0:
			s.changed.Broadcast()
			return s.buf.Read(p)
		case s.writer.closed:
			return 0, io.EOF
		}
		s.changed.Wait()
	}
}

func (s *stream) write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writing {
		s.changed.Wait() // the Write ahead ends for every reason that this one would
	}
	s.writing = true
	defer func() {
		s.writing = false
		s.changed.Broadcast()
	}()
	for {
		if err := s.writer.err(); err != nil {
			return n, err
		}
		if s.reader.closed {
			return n, syscall.EPIPE
		}
		room := min(len(p)-n, BufferSize-s.buf.Len())
		s.buf.Write(p[n : n+room])
		if n += room; n == len(p) {
			return n, nil
		}
		if room > 0 {
			s.changed.Broadcast()
		}
		s.changed.Wait()
	}
}

// close closes one end, and reports whether it was open.
func (s *stream) close(end *streamEnd) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasOpen := !end.closed
	end.closed = true
	if end.timer != nil {
		end.timer.Stop()
	}
	s.changed.Broadcast()
	return wasOpen
}

func (s *stream) setDeadline(end *streamEnd, t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if end.closed {
		return net.ErrClosed
	}
	if end.timer != nil {
		end.timer.Stop()
	}
	end.deadline, end.timer = t, nil
	if wait := time.Until(t); wait > 0 {
		end.timer = time.AfterFunc(wait, s.wake)
	}
	s.changed.Broadcast()
	return nil
}

func (s *stream) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed.Broadcast()
}

// A conn is one end of a connection.
type conn struct {
	in, out       *stream
	local, remote net.Addr
}

func newConnPair(clientAddr, serverAddr net.Addr) (client, server *conn) {
	up, down := newStream(), newStream()
	return &conn{in: down, out: up, local: clientAddr, remote: serverAddr},
		&conn{in: up, out: down, local: serverAddr, remote: clientAddr}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.read(p)
	return n, c.opError("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.out.write(p)
	return n, c.opError("write", err)
}

func (c *conn) Close() error {
	// Reading stops first, so that a peer that has seen the end cannot still write.
	wasOpen := c.in.close(&c.in.reader)
	c.out.close(&c.out.writer)
	if !wasOpen {
		return c.opError("close", net.ErrClosed)
	}
	return nil
}

// CloseWrite ends the peer's input and leaves the other direction open.
func (c *conn) CloseWrite() error {
	if !c.out.close(&c.out.writer) {
		return c.opError("close", net.ErrClosed)
	}
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetWriteDeadline(t) // fails after CloseWrite, when only reading is left
	return c.SetReadDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.opError("set", c.in.setDeadline(&c.in.reader, t))
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.opError("set", c.out.setDeadline(&c.out.writer, t))
}

// opError gives err the shape that a TCP connection's errors have.
func (c *conn) opError(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.local, Addr: c.remote, Err: err}
}
