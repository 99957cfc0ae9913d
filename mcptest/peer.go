package mcptest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// peerBacklog is how many lines a Peer takes ahead of the test. Past it, it stops reading.
const peerBacklog = 1024

// A Peer plays a client or a server by hand, in lines of text as on stdio. It sends
// nothing of its own accord, not even a handshake. Its methods fail the test, so they
// belong on the test's goroutine.
type Peer struct {
	t     testing.TB
	out   net.Conn
	lines chan []byte // closed at the end of the other side's output
}

// NewPeer returns a Peer, and the transport to connect a server or a client to it. The
// Peer hangs up when the test ends.
func NewPeer(t testing.TB) (*Peer, mcp.Transport) {
	out, theirIn := net.Pipe()
	in, theirOut := net.Pipe()
	p := &Peer{t: t, out: out, lines: make(chan []byte, peerBacklog)}
	go func() {
		defer close(p.lines)
		for r := bufio.NewReader(in); ; {
			line, err := r.ReadBytes('\n')
			if len(line) > 0 {
				p.lines <- bytes.TrimSuffix(line, []byte("\n"))
			}
			if err != nil { // A pipe's only errors are that it was closed.
				return
			}
		}
	}()
	t.Cleanup(func() {
		_, _ = out.Close(), in.Close() // A pipe cannot fail to close.
		for range p.lines {
		}
	})
	return p, &mcp.IOTransport{Reader: theirIn, Writer: theirOut}
}

// Send writes text, which need not be JSON, and a newline.
func (p *Peer) Send(text string) {
	p.t.Helper()
	err := p.out.SetWriteDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = io.WriteString(p.out, text+"\n")
	}
	if err != nil {
		p.t.Fatalf("mcptest: sending %.200s: %v", text, err)
	}
}

// CloseWrite ends the other side's input. What it still sends can be expected.
func (p *Peer) CloseWrite() {
	_ = p.out.Close() // A pipe cannot fail to close.
}

// Expect returns the next message, and fails the test unless it matches pattern. That
// is JSON, and must equal the message, except that its objects may leave members out.
// So "{}" matches any message but a batch. Numbers are compared as they are written.
func (p *Peer) Expect(pattern string) json.RawMessage {
	p.t.Helper()
	want, err := parse([]byte(pattern))
	if err != nil {
		p.t.Fatalf("mcptest: the pattern %s is not JSON: %v", pattern, err)
	}
	select {
	case line, open := <-p.lines:
		if !open {
			p.t.Fatalf("mcptest: the connection ended, want %s", pattern)
		}
		if got, err := parse(line); err != nil || !matches(got, want) {
			p.t.Fatalf("mcptest: got %s\nwant %s", line, pattern)
		}
		return line
	case <-time.After(patience):
		p.t.Fatalf("mcptest: nothing came in %v, want %s", patience, pattern)
		return nil
	}
}

// ExpectSilence fails the test if a message comes within d. It returns early if the
// connection ends.
func (p *Peer) ExpectSilence(d time.Duration) {
	p.t.Helper()
	var line []byte
	select {
	case line = <-p.lines:
	case <-time.After(d):
		if len(p.lines) > 0 {
			line = <-p.lines
		}
	}
	if line != nil {
		p.t.Fatalf("mcptest: got %s\nwant silence", line)
	}
}

func parse(text []byte) (value any, err error) {
	var whole json.RawMessage // Unlike a Decoder, Unmarshal refuses text after the value.
	if err := json.Unmarshal(text, &whole); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(whole))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func matches(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name, wanted := range want {
			if member, present := object[name]; !present || !matches(member, wanted) {
				return false
			}
		}
		return ok
	case []any:
		array, ok := got.([]any)
		return ok && slices.EqualFunc(array, want, matches)
	default:
		return got == want
	}
}
