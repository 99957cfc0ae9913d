package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

const (
	// acknowledgeTime is how long a listen stream is waited for, so that a change just
	// after it was asked for is not missed. A server that is slower does no harm.
	acknowledgeTime = time.Second
	// relistenAttempts is how often a lost stream is asked for in vain, unless the
	// client reconnects.
	relistenAttempts = 5
)

// Subscribe asks to hear, through [ClientOptions.ResourceUpdatedHandler], when a
// resource changes.
func (cs *ClientSession) Subscribe(ctx context.Context, params *SubscribeParams) error {
	if params == nil {
		return errNilParams
	}
	if err := cs.awaitLink(ctx); err != nil {
		return err
	}
	l := cs.link.Load()
	if !l.revision().modern() {
		_, err := cs.call(ctx, methodSubscribe, params)
		if err == nil {
			cs.noteSubscription(params.URI, nothing, true)
		}
		return err
	}
	life, end := context.WithCancel(cs.life)
	if !cs.noteSubscription(params.URI, end, false) {
		end()
		return nil
	}
	err := l.openStream(ctx, life, params.Meta, NotificationSubscriptions{ResourceSubscriptions: []string{params.URI}})
	if err != nil {
		cs.dropSubscription(params.URI)
	}
	return err
}

// Unsubscribe undoes [ClientSession.Subscribe].
func (cs *ClientSession) Unsubscribe(ctx context.Context, params *UnsubscribeParams) error {
	if params == nil {
		return errNilParams
	}
	if !cs.link.Load().revision().modern() {
		if _, err := cs.call(ctx, methodUnsubscribe, params); err != nil {
			return err
		}
	}
	cs.dropSubscription(params.URI)
	return nil
}

// noteSubscription reports false if there is one already and it is not to be replaced.
func (cs *ClientSession) noteSubscription(uri string, end context.CancelFunc, replace bool) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if old := cs.subscriptions[uri]; old != nil {
		if !replace {
			return false
		}
		old()
	}
	if cs.subscriptions == nil {
		cs.subscriptions = map[string]context.CancelFunc{}
	}
	cs.subscriptions[uri] = end
	return true
}

func (cs *ClientSession) dropSubscription(uri string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if end := cs.subscriptions[uri]; end != nil {
		end()
		delete(cs.subscriptions, uri)
	}
}

// restore asks a new link for all that the session is to hear. Only the end of ctx
// fails it: a session is still of use without its notifications.
func (l *clientLink) restore(ctx context.Context) error {
	cs, o := l.cs, &l.cs.client.opts
	cs.mu.Lock()
	level, uris := cs.logLevel, slices.Sorted(maps.Keys(cs.subscriptions))
	cs.mu.Unlock()
	note := func(_ Result, err error) {
		if err != nil && ctx.Err() == nil && !l.conn.Closing() {
			l.Trouble(ctx, fmt.Errorf("asking for notifications: %w", err))
		}
	}
	modern := l.revision().modern()
	lists := NotificationSubscriptions{
		ToolsListChanged:     o.ToolListChangedHandler != nil,
		PromptsListChanged:   o.PromptListChangedHandler != nil,
		ResourcesListChanged: o.ResourceListChangedHandler != nil,
	}
	if modern && !lists.isEmpty() {
		if note(nil, l.openStream(ctx, cs.life, nil, lists)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if !modern && level != "" {
		note(cs.send(ctx, methodSetLevel, &SetLoggingLevelParams{Level: level}))
	}
	for _, uri := range uris {
		if modern {
			life, end := context.WithCancel(cs.life)
			cs.noteSubscription(uri, end, true)
			note(nil, l.openStream(ctx, life, nil, NotificationSubscriptions{ResourceSubscriptions: []string{uri}}))
		} else {
			note(cs.send(ctx, methodSubscribe, &SubscribeParams{URI: uri}))
		}
	}
	return nil
}

// acknowledgedKey carries the function to call when a listen stream has begun.
type acknowledgedKey struct{}

// openStream starts a listen stream that lasts until life or the link ends. It
// returns when the server has acknowledged or refused it.
func (l *clientLink) openStream(ctx, life context.Context, meta Meta, wanted NotificationSubscriptions) error {
	begun := make(chan error, 1)
	var once sync.Once
	go l.keepListening(life, &SubscriptionsListenParams{meta, &wanted}, func(err error) { once.Do(func() { begun <- err }) })
	patience := time.NewTimer(acknowledgeTime)
	defer patience.Stop()
	select {
	case err := <-begun:
		return err
	case <-patience.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keepListening opens a listen stream again when it is lost, since on HTTP that does
// not end the session.
func (l *clientLink) keepListening(life context.Context, params *SubscriptionsListenParams, begun func(error)) {
	defer survive(life, l.logger()) // Sending middleware runs here.
	policy := l.cs.client.opts.Reconnect
	var lost error // why the stream before this one ended
	for failures := 0; ; failures++ {
		acknowledged := make(chan struct{})
		cause := lost
		_, err := l.cs.send(context.WithValue(life, acknowledgedKey{}, func() {
			close(acknowledged)
			begun(nil)
			if cause != nil {
				l.cache.clear()
				go policy.announce(l.cs, cause)
			}
		}), methodListen, params)

		select {
		case <-acknowledged:
			failures, lost = 0, nil
		default:
			if lost == nil {
				begun(err)
				return
			}
		}
		farewell := errors.Is(err, ErrCancelledByPeer)
		switch {
		case life.Err() != nil || l.conn.Closing() || err == nil || farewell && policy == nil:
			return
		case codeOf(err) != 0 && codeOf(err) != CodeUnavailable, policy == nil && failures == relistenAttempts:
			l.Trouble(life, fmt.Errorf("giving up a listen stream: %w", err))
			return
		case lost == nil:
			lost = err
		}
		select {
		case <-time.After(policy.delay(failures)):
			if l.conn.Closing() {
				return
			}
		case <-life.Done():
			return
		case <-l.conn.Done():
			return
		}
	}
}

// listen is the call behind a listen stream.
func (l *clientLink) listen(ctx context.Context, params []byte) ([]byte, error) {
	// A context that can end keeps Send from blocking while the lock is held.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.acksMu.Lock()
	call := l.conn.Send(ctx, newCall(ctx, l.conn, methodListen, params))
	if acknowledged, ok := ctx.Value(acknowledgedKey{}).(func()); ok {
		if l.acks == nil {
			l.acks = map[jsonrpc.ID]func(){}
		}
		l.acks[call.ID()] = acknowledged
	}
	l.acksMu.Unlock()
	defer func() {
		l.acksMu.Lock()
		defer l.acksMu.Unlock()
		delete(l.acks, call.ID())
	}()
	return call.Await(ctx)
}

func (l *clientLink) acknowledge(id jsonrpc.ID) {
	l.acksMu.Lock()
	defer l.acksMu.Unlock()
	if acknowledged := l.acks[id]; acknowledged != nil {
		delete(l.acks, id)
		acknowledged()
	}
}
