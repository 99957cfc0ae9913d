package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/belay-mcp/belay/mcp"
)

var (
	impl       = &mcp.Implementation{Name: "probe", Version: "1"}
	background = context.Background()
)

const (
	initialize  = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + legacy + `","capabilities":{},"clientInfo":{"name":"probe","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// addTool adds a tool that succeeds once work has returned.
func addTool(server *mcp.Server, name string, work func(context.Context)) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			work(ctx)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
}

func handlerFor(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// serve serves on loopback until the program ends, since closing is what some faults hold up.
func serve(handler http.Handler) (url string) { return httptest.NewServer(handler).URL }

func serveStdio(server *mcp.Server) (session *mcp.ServerSession, clientEnd *mcp.IOTransport) {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	session = must(server.Connect(background, &mcp.IOTransport{Reader: serverIn, Writer: serverOut}, nil))
	return session, &mcp.IOTransport{Reader: clientIn, Writer: clientOut}
}

// lines delivers the lines of r.
func lines(r io.Reader) <-chan string {
	c := make(chan string, 100)
	go func() {
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			c <- scanner.Text()
		}
	}()
	return c
}

// A stdioPeer is a client that is played by hand.
type stdioPeer struct {
	session  *mcp.ServerSession
	out      io.Writer
	received <-chan string
}

func dialStdio(server *mcp.Server) *stdioPeer {
	session, clientEnd := serveStdio(server)
	return &stdioPeer{session, clientEnd.Writer, lines(clientEnd.Reader)}
}

func (p *stdioPeer) shakeHands() {
	p.send(initialize)
	await("the answer to initialize", p.received)
	p.send(initialized)
}

func (p *stdioPeer) send(message string) { must(fmt.Fprintln(p.out, message)) }

// An httpPeer is a client that is played by hand.
type httpPeer struct{ url, session string }

func dialHTTP(server *mcp.Server) *httpPeer {
	p := &httpPeer{url: serve(handlerFor(server))}
	p.send(http.MethodPost, initialize)
	p.send(http.MethodPost, initialized)
	return p
}

func (p *httpPeer) send(method, message string) {
	body := p.open(method, message)
	must(io.Copy(io.Discard, body))
	check(body.Close())
}

func (p *httpPeer) open(method, message string) io.ReadCloser {
	req := must(http.NewRequest(method, p.url, strings.NewReader(message)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if p.session != "" {
		req.Header.Set("Mcp-Session-Id", p.session)
		req.Header.Set("Mcp-Protocol-Version", legacy)
	}
	resp, err := http.DefaultClient.Do(req)
	check(err)
	if resp.StatusCode >= 300 {
		check(fmt.Errorf("%s %s: %s", method, message, resp.Status))
	}
	if p.session == "" {
		p.session = resp.Header.Get("Mcp-Session-Id")
	}
	return resp.Body
}
