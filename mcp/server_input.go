package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-mcp/belay/jsonrpc"
)

// maxRounds is how often one request may be run, asking for input each time.
const maxRounds = 10

var errTooManyRounds = fmt.Errorf("multi-round-trip: exceeded maximum retries (%d)", maxRounds)

// runRounds runs a handler that may ask for input. A modern client is sent the
// question as a result, and comes back. A legacy one is called, and the handler is
// run again here.
func runRounds[P roundParams[P], R roundResult, H ~func(context.Context, *ServerRequest[P]) (R, error)](
	ctx context.Context, req *ServerRequest[P], handler H,
) (res R, err error) {
	var none R
	for round := 1; ; round++ {
		res, err = handler(ctx, req)
		if q, asking := errors.AsType[*question](err); asking {
			if asked, ok := Result(q.result).(R); ok {
				res, err = asked, nil
			}
		}
		if err != nil || isNil(res) {
			return none, err
		}
		wanted := res.inputWanted()
		switch {
		case !wanted.any():
			return res, nil
		case wanted.answered:
			return none, errorf(jsonrpc.CodeInternalError, "server bug: result has both content and inputRequests or requestState")
		case looksModern(req.ProtocolVersion()):
			return res, checkInputRequests(req.ClientCapabilities(), wanted.requests)
		case round == maxRounds:
			return none, errTooManyRounds
		}
		responses, err := fulfill(ctx, wanted.requests, req.Session.askClient)
		if err != nil {
			return none, fmt.Errorf("multi-round-trip: %w", err)
		}
		next := *req
		next.Params = req.Params.withInput(responses, wanted.state)
		req = &next
	}
}

// checkInputRequests refuses to ask a client for what it has not declared.
func checkInputRequests(caps *ClientCapabilities, requests InputRequestMap) error {
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		if missing := lacks(caps, requests[key]); missing != nil {
			return fmt.Errorf("input request %q: %w", key, missing)
		}
	}
	return nil
}

// lacks returns what a client would have to declare to be sent request, or nil.
func lacks(declared *ClientCapabilities, request InputRequest) *CapabilityError {
	caps := orZero(declared)
	switch p := request.(type) {
	case *ListRootsParams:
		if caps.wire().Roots == nil {
			return &CapabilityError{"roots", &ClientCapabilities{RootsV2: new(RootCapabilities)}}
		}
	case *CreateMessageParams, *CreateMessageWithToolsParams:
		wide, _ := p.(*CreateMessageWithToolsParams)
		if wide != nil && (len(wide.Tools) > 0 || wide.ToolChoice != nil) && orZero(caps.Sampling).Tools == nil {
			return &CapabilityError{"sampling with tools", &ClientCapabilities{Sampling: &SamplingCapabilities{Tools: new(SamplingToolsCapabilities)}}}
		}
		if caps.Sampling == nil {
			return &CapabilityError{"sampling", &ClientCapabilities{Sampling: new(SamplingCapabilities)}}
		}
	case *ElicitParams:
		return lacksElicitation(caps.Elicitation, p != nil && p.mode() == urlMode)
	}
	return nil
}

func lacksElicitation(has *ElicitationCapabilities, byURL bool) *CapabilityError {
	name, needs := `"form" elicitation`, &ElicitationCapabilities{Form: new(FormElicitationCapabilities)}
	if byURL {
		name, needs = `"url" elicitation`, &ElicitationCapabilities{URL: new(URLElicitationCapabilities)}
	}
	switch {
	case has == nil:
		name = "elicitation"
	case byURL && has.URL != nil, !byURL && (has.Form != nil || has.URL == nil):
		return nil
	}
	return &CapabilityError{name, &ClientCapabilities{Elicitation: needs}}
}

// fulfill answers all requests at once. The first failure ends the others.
func fulfill(ctx context.Context, requests InputRequestMap, answer func(context.Context, InputRequest) (InputResponse, error)) (InputResponseMap, error) {
	const mostRequests = 256
	if len(requests) > mostRequests {
		return nil, fmt.Errorf("%w: %d input requests in one result, and at most %d are answered", ErrLimitExceeded, len(requests), mostRequests)
	}
	type answered struct {
		key      string
		response InputResponse
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answered, len(requests))
	for key, request := range requests {
		go func() {
			a := answered{key: key}
			defer func() {
				if value := recover(); value != nil {
					a.err = fmt.Errorf("its handler panicked: %v", value)
				}
				answers <- a
			}()
			a.response, a.err = answer(ctx, request)
		}()
	}
	responses := InputResponseMap{}
	for range requests {
		select {
		case a := <-answers:
			if a.err != nil {
				return nil, fmt.Errorf("fulfilling input request %q: %w", a.key, a.err)
			}
			responses[a.key] = a.response
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return responses, nil
}

// askClient sends an input request to a legacy client as a call.
func (ss *ServerSession) askClient(ctx context.Context, request InputRequest) (InputResponse, error) {
	switch p := request.(type) {
	case *ElicitParams:
		if p != nil && p.mode() == urlMode && p.ElicitationID == "" {
			p = clonePtr(p)
			p.ElicitationID = rand.Text() // Only the legacy revision has one, and requires it.
		}
		return ss.Elicit(ctx, p)
	case *ListRootsParams:
		return ss.ListRoots(ctx, p)
	case *CreateMessageParams:
		return ss.sample(ctx, new(orZero(p)))
	case *CreateMessageWithToolsParams:
		return ss.CreateMessageWithTools(ctx, p)
	}
	return nil, errors.New("nil input request")
}
