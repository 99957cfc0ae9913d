package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
)

// ResourceUpdated tells every client that subscribed to the resource that it has
// changed. It does not wait for a client that is slow to read.
func (s *Server) ResourceUpdated(ctx context.Context, params *ResourceUpdatedNotificationParams) error {
	if params == nil {
		return errNilParams
	}
	s.reportChange(Change{notifyResourceUpdated, params})
	return s.announceUpdate(ctx, params)
}

func (s *Server) announceUpdate(ctx context.Context, params *ResourceUpdatedNotificationParams) error {
	n := news{notifyResourceUpdated, clonePtr(params)}
	broadcast(ctx, s.audience.followersOf(params.URI, n, nil), n)
	return ctx.Err()
}

// NotifyResourceUpdated is [Server.ResourceUpdated] for the listen streams of this
// session alone. A legacy session has none.
func (ss *ServerSession) NotifyResourceUpdated(ctx context.Context, params *ResourceUpdatedNotificationParams) error {
	if params == nil {
		return errNilParams
	}
	n := news{notifyResourceUpdated, clonePtr(params)}
	return tellEach(ctx, ss.server.audience.followersOf(params.URI, n, ss), n)
}

// NotifyToolListChanged announces a change that concerns only this session's tools,
// on its listen streams that asked for such news. A legacy session has none; for
// one of those, use [ServerSession.Notify]. params may be nil.
func (ss *ServerSession) NotifyToolListChanged(ctx context.Context, params *ToolListChangedParams) error {
	return ss.notifyListChanged(ctx, toolList, params)
}

// NotifyPromptListChanged is [ServerSession.NotifyToolListChanged] for prompts.
func (ss *ServerSession) NotifyPromptListChanged(ctx context.Context, params *PromptListChangedParams) error {
	return ss.notifyListChanged(ctx, promptList, params)
}

// NotifyResourceListChanged is [ServerSession.NotifyToolListChanged] for resources.
func (ss *ServerSession) NotifyResourceListChanged(ctx context.Context, params *ResourceListChangedParams) error {
	return ss.notifyListChanged(ctx, resourceList, params)
}

func (ss *ServerSession) notifyListChanged(ctx context.Context, l listKind, params Params) error {
	method, _ := l.notification()
	n := news{method, params}
	return tellEach(ctx, ss.server.audience.listenersOf(l, n, ss), n)
}

func tellEach(ctx context.Context, subscribers []*subscriber, n news) error {
	var errs []error
	for _, sub := range subscribers {
		bounded, cancel := context.WithCancel(sub.ctx)
		stop := context.AfterFunc(ctx, cancel)
		errs = append(errs, sub.tell(bounded, n))
		stop()
		cancel()
	}
	return errors.Join(errs...)
}

func (ss *ServerSession) legacySubscriber() *subscriber {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.subscriber == nil {
		ss.subscriber = &subscriber{session: ss, ctx: jsonrpc2.WithoutWaiting(context.Background())}
	}
	return ss.subscriber
}

// follow lets the filter and the user's handler refuse a subscription.
func (s *Server) follow(ctx context.Context, req *SubscribeRequest, sub *subscriber) error {
	uri := req.Params.URI
	if s.opts.Filter != nil && s.sourceOf(ctx, req, uri).hidden {
		return ResourceNotFoundError(uri)
	}
	if err := s.opts.SubscribeHandler(ctx, req); err != nil {
		return err
	}
	return s.audience.follow(sub, uri)
}

func (s *Server) subscribe(ctx context.Context, req *SubscribeRequest) (*emptyResult, error) {
	if s.opts.SubscribeHandler == nil {
		return nil, methodNotFound(methodSubscribe)
	}
	sub := req.Session.legacySubscriber()
	if err := s.follow(ctx, req, sub); err != nil {
		return nil, err
	}
	if req.Session.conn.Closing() {
		s.audience.remove(sub) // The session may already have cleaned up.
	}
	if err := req.Session.rememberSubscription(ctx, req.Params.URI, true); err != nil {
		s.audience.unfollow(sub, req.Params.URI)
		undo := &UnsubscribeRequest{req.Session, &UnsubscribeParams{req.Params.Meta, req.Params.URI}, req.Extra, req.ID}
		if undoErr := s.opts.UnsubscribeHandler(ctx, undo); undoErr != nil {
			req.Session.owner().Trouble(ctx, fmt.Errorf("unsubscribing from %q: %w", req.Params.URI, undoErr))
		}
		return nil, err
	}
	return new(emptyResult), nil
}

func (s *Server) unsubscribe(ctx context.Context, req *UnsubscribeRequest) (*emptyResult, error) {
	if s.opts.UnsubscribeHandler == nil {
		return nil, methodNotFound(methodUnsubscribe)
	}
	if err := s.opts.UnsubscribeHandler(ctx, req); err != nil {
		return nil, err
	}
	s.audience.unfollow(req.Session.legacySubscriber(), req.Params.URI)
	if err := req.Session.rememberSubscription(ctx, req.Params.URI, false); err != nil {
		return nil, err
	}
	return new(emptyResult), nil
}

// listen serves a listen stream until the client cancels it or the session closes.
func (s *Server) listen(ctx context.Context, req *SubscriptionsListenRequest) (*SubscriptionsListenResult, error) {
	if req.Params.Notifications == nil {
		return nil, invalidParams("invalid params: missing required 'notifications' field")
	}
	if in := jsonrpc2.From(ctx); in != nil {
		if err := in.Background(); err != nil {
			return nil, err
		}
	}
	ss, granted := req.Session, s.grant(*req.Params.Notifications)
	mark := func() Meta { return Meta{MetaKeySubscriptionID: req.ID.Raw()} }
	sub := &subscriber{
		session: ss, ctx: jsonrpc2.WithoutWaiting(context.WithoutCancel(ctx)), meta: mark(), early: new([]news),
		lists: [lists]bool{granted.ToolsListChanged, granted.PromptsListChanged, granted.ResourcesListChanged},
	}
	s.audience.addListener(sub)
	defer s.audience.remove(sub)
	for _, uri := range granted.ResourceSubscriptions {
		if err := s.follow(ctx, &SubscribeRequest{ss, &SubscribeParams{req.Params.Meta, uri}, req.Extra, req.ID}, sub); err != nil {
			return nil, err
		}
		defer func() {
			if err := s.opts.UnsubscribeHandler(sub.ctx, &UnsubscribeRequest{ss, &UnsubscribeParams{req.Params.Meta, uri}, req.Extra, req.ID}); err != nil {
				ss.owner().Trouble(ctx, fmt.Errorf("unsubscribing from %q: %w", uri, err))
			}
		}()
	}
	if err := ss.Notify(sub.ctx, notifyAcknowledged, &SubscriptionsAcknowledgedParams{mark(), granted}); err != nil {
		return nil, err
	}
	s.audience.mu.Lock()
	early := *sub.early
	sub.early = nil
	s.audience.mu.Unlock()
	for _, n := range early {
		sub.tellOrLog(sub.ctx, n)
	}

	if !granted.isEmpty() {
		<-ctx.Done()
		// If it was the client who cancelled, the engine sends neither this nor the result.
		farewell := &CancelledParams{Meta: mark(), Reason: "the server ended the subscription", RequestID: req.ID.Raw()}
		if params, err := marshal(farewell); err == nil {
			_ = ss.conn.Notify(sub.ctx, newNotification(notifyCancelled, params)) // The result will meet the same fault.
		}
	}
	return &SubscriptionsListenResult{Meta: mark()}, nil
}

// grant returns as much of what was asked for as the server has.
func (s *Server) grant(asked NotificationSubscriptions) NotificationSubscriptions {
	caps := s.capabilities()
	promised := func(l listKind) bool {
		ok, _ := l.announced(caps)
		return ok
	}
	granted := NotificationSubscriptions{
		ToolsListChanged:     asked.ToolsListChanged && promised(toolList),
		PromptsListChanged:   asked.PromptsListChanged && promised(promptList),
		ResourcesListChanged: asked.ResourcesListChanged && promised(resourceList),
	}
	if orZero(caps.Resources).Subscribe && s.opts.SubscribeHandler != nil {
		granted.ResourceSubscriptions = asked.ResourceSubscriptions
	}
	return granted
}
