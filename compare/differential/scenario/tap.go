package scenario

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
)

// A tap writes down the messages of one connection from its bytes. It files
// each under its sender and method, in place of its id: which number a request
// gets depends on the order in which goroutines run.
type tap struct {
	r *run

	mu      sync.Mutex
	methods map[string]string // by sender and id
}

func newTap(r *run) *tap { return &tap{r: r, methods: map[string]string{}} }

// line takes a line of stdio, of an event stream or of a JSON body, and
// returns the method of the message in it.
func (t *tap) line(sender string, line []byte) string {
	var message map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("data:")), &message) != nil {
		return ""
	}
	id, method := string(message["id"]), strings.Trim(string(message["method"]), `"`)
	delete(message, "id")
	delete(message, "method")

	t.mu.Lock()
	defer t.mu.Unlock()
	if method == "" {
		asker := map[string]string{"client": "server", "server": "client"}[sender]
		t.r.see(sender+" answers "+t.methods[asker+id], message)
		return "response"
	}
	t.methods[sender+id] = method
	t.r.see(sender+" sends "+method, message)
	return method
}

func (t *tap) reader(sender string, source io.ReadCloser) io.ReadCloser {
	return &tappedReader{ReadCloser: source, line: func(line []byte) { t.line(sender, line) }}
}

type tappedReader struct {
	io.ReadCloser
	line    func([]byte)
	partial []byte
}

func (t *tappedReader) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	lines := bytes.Split(append(t.partial, p[:n]...), []byte("\n"))
	t.partial = nil
	if last := lines[len(lines)-1]; !json.Valid(last) {
		lines, t.partial = lines[:len(lines)-1], last
	}
	for _, line := range lines {
		t.line(line)
	}
	return n, err
}

// client returns an HTTP client that also writes down headers and statuses.
func (t *tap) client(next *http.Client) *http.Client {
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		name := req.Method
		if req.Method == http.MethodPost {
			body, err := io.ReadAll(req.Body)
			if err != nil {
				return nil, err
			}
			name += " " + t.line("client", body)
			req = req.Clone(req.Context())
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
		t.r.see(name+" headers", headerFields(req.Header))
		resp, err := next.Transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		t.r.see(name+" reply", fields{"status": resp.StatusCode, "Content-Type": resp.Header.Get("Content-Type")})
		resp.Body = t.reader("server", resp.Body)
		return resp, nil
	})}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// headerFields leaves out the headers that net/http writes by itself.
func headerFields(h http.Header) fields {
	f := fields{}
	for name, values := range h {
		if name != "Date" && name != "Content-Length" && name != "Connection" {
			f[name] = strings.Join(values, ", ")
		}
	}
	return f
}
