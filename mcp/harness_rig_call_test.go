package mcp_test

import (
	"context"
	"errors"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// A pendingCall is a call that runs in the background.
type pendingCall struct {
	done chan struct{}
	text string
	err  error
	took time.Duration
}

func (p *pendingCall) wait() *pendingCall {
	<-p.done
	synctest.Wait()
	return p
}

// begin starts a call, and returns when it has got as far as it can for now.
func (r *rig) begin(ctx context.Context, text string) *pendingCall {
	p, start, session := &pendingCall{done: make(chan struct{})}, time.Now(), r.callerSession()
	go func() {
		defer close(p.done)
		p.text, p.err = orderWork(ctx, session, text)
		p.took = time.Since(start)
	}()
	synctest.Wait()
	return p
}

func (r *rig) call(ctx context.Context, text string) *pendingCall { return r.begin(ctx, text).wait() }

// orderWork makes one call. A tool's IsError result becomes an error.
func orderWork(ctx context.Context, session eitherSession, text string) (string, error) {
	meta := mcp.Meta{"progressToken": text[:min(len(text), 20)] + "-token"}
	if ss, ok := session.(*mcp.ServerSession); ok {
		res, err := ss.CreateMessage(ctx, &mcp.CreateMessageParams{Meta: meta, SystemPrompt: text, MaxTokens: 1})
		if err != nil {
			return "", err
		}
		return res.Content.(*mcp.TextContent).Text, nil
	}
	res, err := session.(*mcp.ClientSession).CallTool(ctx, &mcp.CallToolParams{Meta: meta, Name: "work", Arguments: workArgs{text}})
	if err != nil {
		return "", err
	}
	if text = res.Content[0].(*mcp.TextContent).Text; res.IsError {
		return "", errors.New(text)
	}
	return text, nil
}

// within returns a context that ends after d.
func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	r.Cleanup(cancel)
	return ctx
}

// withdraw sends the cancellation of the latest call and leaves its caller waiting,
// so that a response would still be seen.
func (r *rig) withdraw(reason string) {
	r.Helper()
	calls := r.callee.received(r.method())
	r.cancelID(calls[len(calls)-1].ID, reason)
}

func (r *rig) cancelID(id jsonrpc.ID, reason string) {
	r.Helper()
	params := &mcp.CancelledParams{RequestID: id.Raw(), Reason: reason}
	if err := r.callerSession().Notify(context.Background(), "notifications/cancelled", params); err != nil {
		r.Fatalf("sending a cancellation: %v", err)
	}
	synctest.Wait()
}

// workFor is work that takes d and pays no heed to its context.
func workFor(d time.Duration) func(context.Context, workOrder) (string, error) {
	return func(_ context.Context, o workOrder) (string, error) {
		time.Sleep(d)
		return o.text, nil
	}
}

// workUntilEnded is work that returns its context's error.
func workUntilEnded(ctx context.Context, _ workOrder) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

// workAsTold blocks on the text "block", and otherwise takes a second.
func workAsTold(ctx context.Context, o workOrder) (string, error) {
	if o.text == "block" {
		return workUntilEnded(ctx, o)
	}
	return workFor(time.Second)(ctx, o)
}
