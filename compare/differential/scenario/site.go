package scenario

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
)

const (
	siteURL       = "http://localhost"
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A site is a real HTTP server and its client, joined in memory so that they
// run in virtual time.
type site struct {
	r      *run
	server *memnet.Server
	client *http.Client
}

func newSite(r *run, h http.Handler) *site {
	server := memnet.NewServer(h)
	// Otherwise timing would decide whether a request meets a dead connection.
	server.Config.SetKeepAlivesEnabled(false)
	s := &site{r: r, server: server, client: server.Client()}
	r.closeLater(s)
	return s
}

// Close takes the server down, as a crash would.
func (s *site) Close() error {
	s.server.Close()
	return nil
}

// open starts a request. The headers are pairs of name and value, and an
// empty value removes a default.
func (s *site) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, method, siteURL+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; {
		case name == "Host":
			req.Host = value
		case value == "":
			req.Header.Del(name)
		default:
			req.Header.Set(name, value)
		}
	}
	return s.client.Do(req)
}

// A reply is what came back for a request.
type reply struct {
	header http.Header
	events []fields
}

// do plays a step with one request, and hangs up after a second.
func (s *site) do(step, method, path, body string, headers ...string) reply {
	s.r.step(step)
	defer settle()
	return s.watch("http", time.Second, method, path, body, headers...)
}

func (s *site) post(step, body string, headers ...string) reply {
	return s.do(step, http.MethodPost, "/", body, headers...)
}

// watch writes down what a request gets within the given time.
func (s *site) watch(observer string, limit time.Duration, method, path, body string, headers ...string) reply {
	resp, err := s.open(s.r.within(limit), method, path, body, headers...)
	if err != nil {
		s.r.see(observer, fields{"status": "none"})
		return reply{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	got := reply{header: resp.Header}
	seen := fields{"status": resp.StatusCode, "header": headerFields(resp.Header), "ended": err == nil}
	switch {
	case strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"):
		got.events = parseEvents(string(data))
		seen["events"] = got.events
	case json.Valid(data):
		seen["body"] = json.RawMessage(data)
	case len(data) > 0:
		seen["wording"] = string(data)
	}
	s.r.see(observer, seen)
	return got
}

func parseEvents(stream string) []fields {
	events := []fields{}
	for block := range strings.SplitSeq(stream, "\n\n") {
		event := fields{}
		for line := range strings.Lines(block) {
			name, value, _ := strings.Cut(line, ":")
			switch value = strings.TrimSpace(value); {
			case name == "":
				event["comment"] = true
			case name == "data" && json.Valid([]byte(value)):
				event[name] = json.RawMessage(value)
			default:
				event[name] = value
			}
		}
		if len(event) > 0 {
			events = append(events, event)
		}
	}
	return events
}
