package tasks

import (
	"encoding/json"
	"fmt"

	"github.com/belay-mcp/belay/internal/raw"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// A question is a request for input, and in time its response or error.
type question struct {
	// Name is the handler's key for it.
	Name     string          `json:"name"`
	Request  json.RawMessage `json:"request"`
	Response json.RawMessage `json:"response,omitempty"`
	Error    *jsonrpc.Error  `json:"error,omitempty"`
}

func (q question) open() bool { return q.Response == nil && q.Error == nil }

func (q question) method() string { return raw.Text(q.Request, "method") }

// decode returns a response, if it is of the kind that q asks for.
func (q question) decode(text json.RawMessage) (mcp.Result, error) {
	var responses mcp.InputResponseMap // Only the map can tell the kinds apart.
	if err := convert(object{q.Name: text}, &responses); err != nil {
		return nil, err
	}
	response := responses[q.Name]
	var answers string
	switch response.(type) {
	case *mcp.ElicitResult:
		answers = raw.MethodElicit
	case *mcp.ListRootsResult:
		answers = raw.MethodListRoots
	default:
		answers = raw.MethodSample
	}
	if result, ok := response.(mcp.Result); ok && answers == q.method() {
		return result, nil
	}
	return nil, fmt.Errorf("not the result of %s", q.method())
}

// ask adds a question and returns its key.
func (r *record) ask(name string, request json.RawMessage) string {
	r.Asked++
	key := fmt.Sprintf("%s.%d", name, r.Asked)
	if r.Questions == nil {
		r.Questions = map[string]question{}
	}
	r.Questions[key] = question{Name: name, Request: request}
	r.updateStatus()
	return key
}

// updateStatus follows a change to the questions.
func (r *record) updateStatus() {
	r.Status, r.Updated = Working, now()
	for _, q := range r.Questions {
		if q.open() {
			r.Status = InputRequired
		}
	}
}

// take fills in the open questions that answers have something for.
func (r *record) take(answers map[string]question) error {
	err := errUnchanged
	for key, q := range r.Questions {
		answer, given := answers[key]
		if !given || !q.open() {
			continue
		}
		if answer.Error != nil && r.lease.IsZero() {
			r.fail(wireError(answer.Error)) // There is no handler to give it to.
			return nil
		}
		if _, err := q.decode(answer.Response); answer.Error == nil && err != nil {
			return errorf(jsonrpc.CodeInvalidParams, "invalid response to %q: %v", key, err)
		}
		q.Response, q.Error = answer.Response, answer.Error
		r.Questions[key], err = q, nil
	}
	r.updateStatus()
	return err
}
