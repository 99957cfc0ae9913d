package mcp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// A stdioPeer is the client of a server on this process's standard streams.
type stdioPeer struct {
	*testing.T
	input   *os.File
	output  *bufio.Reader
	session *mcp.ServerSession
	started chan struct{} // gets a value when the tool "wait" begins
	ended   chan error    // and its cause when it returns
}

// afterQuickCalls runs test when the goroutine that reads has begun to run calls itself.
func afterQuickCalls(t *testing.T, test func(*stdioPeer)) {
	for _, kind := range []string{"pipe", "socket"} {
		t.Run(kind, func(t *testing.T) {
			var fds [2]int
			err := syscall.Pipe(fds[:])
			if kind == "socket" {
				must(t, errors.Join(err, syscall.Close(fds[0]), syscall.Close(fds[1])))
				fds, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
			}
			must(t, err)
			r, w, err := os.Pipe()
			must(t, err)
			must(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
			p := &stdioPeer{T: t, input: os.NewFile(uintptr(fds[1]), "peer"), output: bufio.NewReader(r), started: make(chan struct{}, 1), ended: make(chan error, 1)}

			s := echoServer(&mcp.ServerOptions{GracePeriod: time.Millisecond, Logger: quietLogger})
			mcp.AddTool(s, &mcp.Tool{Name: "wait"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
				p.started <- struct{}{}
				<-ctx.Done()
				p.ended <- context.Cause(ctx)
				return nil, nil, ctx.Err()
			})
			mcp.AddTool(s, &mcp.Tool{Name: "exit"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
				runtime.Goexit()
				return nil, nil, nil
			})
			stdin, stdout := os.Stdin, os.Stdout
			os.Stdin, os.Stdout = os.NewFile(uintptr(fds[0]), "stdin"), w
			p.session, err = s.Connect(t.Context(), &mcp.StdioTransport{}, &mcp.ServerSessionOptions{
				State: &mcp.ServerSessionState{InitializeParams: &mcp.InitializeParams{ProtocolVersion: revisionLegacy}},
			})
			os.Stdin, os.Stdout = stdin, stdout
			must(t, err)
			defer func() {
				must(t, errors.Join(p.session.Close(), r.Close(), w.Close()))
				p.input.Close()
			}()
			for id := range 100 {
				p.call(id, "echo")
				p.wantResponse(id)
			}
			test(p)
		})
	}
}

func (p *stdioPeer) say(line string) {
	_, err := p.input.WriteString(line + "\n")
	must(p.T, err)
}

func (p *stdioPeer) call(id int, tool string) { p.say(callLine(id, tool, "{}")) }

func (p *stdioPeer) wantResponse(id int) {
	p.Helper()
	line, err := p.output.ReadString('\n')
	if err != nil || !strings.Contains(line, fmt.Sprintf(`"id":%d,`, id)) {
		p.Fatalf("got %q, %v; want the response to %d", line, err, id)
	}
}

func TestStdioIsReadWhileAHandlerBlocks(t *testing.T) {
	afterQuickCalls(t, func(p *stdioPeer) {
		p.call(100, "wait")
		<-p.started
		p.call(101, "echo")
		p.wantResponse(101)
		p.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":100}}`)
		wantEqual(p.T, errors.Is(<-p.ended, mcp.ErrCancelledByPeer), true)
		p.call(102, "echo")
		p.wantResponse(102)
	})
}

func TestStdioEndsWhileAHandlerBlocks(t *testing.T) {
	for name, end := range map[string]func(*stdioPeer) error{
		"end of input": func(p *stdioPeer) error { return p.input.Close() },
		"Close":        func(p *stdioPeer) error { return p.session.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			afterQuickCalls(t, func(p *stdioPeer) {
				p.call(100, "wait")
				<-p.started
				must(p.T, end(p))
				p.wantResponse(100)
				wantEqual(p.T, errors.Is(<-p.ended, mcp.ErrSessionEnded), true)
				must(p.T, p.session.Wait())
			})
		})
	}
}

func TestStdioIsReadAfterAHandlerEndsItsGoroutine(t *testing.T) {
	afterQuickCalls(t, func(p *stdioPeer) {
		p.call(100, "exit")
		p.wantResponse(100)
		p.call(101, "echo")
		p.wantResponse(101)
	})
}
