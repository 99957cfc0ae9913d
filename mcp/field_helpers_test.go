package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

const (
	ftPing       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	ftReady      = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	ftModernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	ftWelcome    = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}`
)

func ftHello(version string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + version + `","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`
}

func ftCallText(id any, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func ftModernCall(tool, arguments string) string {
	return ftCallText(1, tool, arguments+","+ftModernMeta)
}

func ftAnswer(id jsonrpc.ID, result string) string {
	return `{"jsonrpc":"2.0","id":` + id.String() + `,"result":` + result + `}`
}

type ftUnclosed struct{ io.Writer }

func (ftUnclosed) Close() error { return nil }

// ftPipe is `printf input | server`. It returns the output.
func ftPipe(t *testing.T, s *mcp.Server, input string) string {
	t.Helper()
	out := new(ftBuffer)
	ftOK(t, s.Run(t.Context(), &mcp.IOTransport{Reader: io.NopCloser(strings.NewReader(input)), Writer: ftUnclosed{out}}))
	return out.String()
}

// ftScripted returns a pipe to a server that answers each call with the text that
// answer gives, if any.
func ftScripted(answer func(*jsonrpc.Request) string) *mcp.IOTransport {
	fromClient, toServer := io.Pipe()
	fromServer, toClient := io.Pipe()
	go func() {
		defer toClient.Close()
		ftPlay(fromClient, toClient, answer)
	}()
	return &mcp.IOTransport{Reader: fromServer, Writer: toServer}
}

func ftPlay(in io.Reader, out io.Writer, answer func(*jsonrpc.Request) string) {
	for d := json.NewDecoder(in); ; {
		var text json.RawMessage
		if d.Decode(&text) != nil {
			return
		}
		msg, _ := jsonrpc.DecodeMessage(text)
		if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() {
			if reply := answer(req); reply != "" {
				fmt.Fprintln(out, reply)
			}
		}
	}
}

// A ftRaw is an HTTP client that sends exactly what it is told to.
type ftRaw struct {
	t       *testing.T
	web     *memnet.Server
	session string
}

type ftReply struct {
	status int
	header http.Header
	body   string
}

func ftRawClient(t *testing.T, s *mcp.Server, opts *mcp.StreamableHTTPOptions) *ftRaw {
	return &ftRaw{t: t, web: ftServe(t, ftHandler(t, s, opts))}
}

// open returns a client with a new session.
func (r ftRaw) open(version string) *ftRaw {
	r.t.Helper()
	r.session = ""
	r.session = r.want(http.StatusOK, r.post(ftHello(version))).header.Get("Mcp-Session-Id")
	r.want(http.StatusAccepted, r.post(ftReady))
	return &r
}

// start sends a request. Headers come as names and values, and "" removes one.
func (r *ftRaw) start(ctx context.Context, method, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.web.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Mcp-Session-Id", r.session}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	return r.web.Client().Do(req)
}

func (r *ftRaw) do(method, body string, headers ...string) ftReply {
	r.t.Helper()
	resp, err := r.start(r.t.Context(), method, body, headers...)
	if err != nil {
		r.t.Errorf("%s: %v", method, err)
		return ftReply{}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		r.t.Errorf("reading the response: %v", err)
	}
	return ftReply{resp.StatusCode, resp.Header, string(text)}
}

func (r *ftRaw) post(body string, headers ...string) ftReply {
	r.t.Helper()
	return r.do(http.MethodPost, body, headers...)
}

// stream copies a response into a buffer until it ends or is hung up on.
func (r *ftRaw) stream(method, body string, headers ...string) (events *ftBuffer, hangUp func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	events = new(ftBuffer)
	go func() {
		if resp, err := r.start(ctx, method, body, headers...); err == nil {
			defer resp.Body.Close()
			_, _ = io.Copy(events, resp.Body) // It may be hung up on.
		}
		events.add("\n(ended)")
	}()
	ftSettle()
	return events, cancel
}

func (r *ftRaw) want(status int, reply ftReply, parts ...string) ftReply {
	r.t.Helper()
	if reply.status != status {
		r.t.Errorf("got the status %d, want %d: %.300s", reply.status, status, reply.body)
	}
	ftContains(r.t, reply.body, parts...)
	return reply
}
