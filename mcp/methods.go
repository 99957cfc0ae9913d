package mcp

import (
	"context"
	"fmt"
	"sync"

	"github.com/belay-mcp/belay/internal/jsoncodec"
	"github.com/belay-mcp/belay/jsonrpc"
)

const (
	methodInitialize       = "initialize"
	methodDiscover         = "server/discover"
	methodPing             = "ping"
	methodListTools        = "tools/list"
	methodCallTool         = "tools/call"
	methodListPrompts      = "prompts/list"
	methodGetPrompt        = "prompts/get"
	methodListResources    = "resources/list"
	methodListTemplates    = "resources/templates/list"
	methodReadResource     = "resources/read"
	methodSubscribe        = "resources/subscribe"
	methodUnsubscribe      = "resources/unsubscribe"
	methodListen           = "subscriptions/listen"
	methodComplete         = "completion/complete"
	methodSetLevel         = "logging/setLevel"
	methodListRoots        = "roots/list"
	methodCreateMessage    = "sampling/createMessage"
	methodElicit           = "elicitation/create"
	notifyInitialized      = "notifications/initialized"
	notifyCancelled        = "notifications/cancelled"
	notifyProgress         = "notifications/progress"
	notifyLog              = "notifications/message"
	notifyAcknowledged     = "notifications/subscriptions/acknowledged"
	notifyToolsChanged     = "notifications/tools/list_changed"
	notifyPromptsChanged   = "notifications/prompts/list_changed"
	notifyResourcesChanged = "notifications/resources/list_changed"
	notifyResourceUpdated  = "notifications/resources/updated"
	notifyRootsChanged     = "notifications/roots/list_changed"
	notifyElicitComplete   = "notifications/elicitation/complete"
)

// A method is one row of the protocol.
type method struct {
	// in is the revisions that have it.
	in span
	// onServer and onClient handle it. A side that never receives it has nil.
	onServer, onClient *endpoint
	// needsParams refuses a message that has none.
	needsParams bool
	// subject is the member of its params that names a tool, prompt or resource.
	subject string
	// opening marks a request that may come before any other, and is not cancelled.
	opening bool
	// unmetered exempts it from CallLimits: it costs nothing, or stays open.
	unmetered bool
	// cacheable and multiRound say what its result may carry.
	cacheable, multiRound bool
	// params and result fit its messages to older revisions.
	params, result shape
	// custom marks a method outside the table, whose handler a user adds.
	custom bool
}

// methods is the table of standard methods. It is filled in init because its
// handlers refer to it.
var methods map[string]*method

func init() {
	s := messageShapes
	methods = map[string]*method{
		methodInitialize:    {in: legacyEra, onServer: serverCall((*Server).initialize), needsParams: true, opening: true, unmetered: true, params: s.initialize, result: s.initializeResult},
		methodDiscover:      {in: modernEra, onServer: serverCall((*Server).discover), opening: true, unmetered: true},
		methodPing:          {in: legacyEra, onServer: serverCall((*Server).ping), onClient: clientCall((*Client).ping), unmetered: true},
		methodListTools:     {onServer: serverCall((*Server).listTools), cacheable: true, result: s.listTools},
		methodCallTool:      {onServer: serverCall((*Server).callTool), needsParams: true, subject: "name", multiRound: true, result: s.callResult},
		methodListPrompts:   {onServer: serverCall((*Server).listPrompts), cacheable: true, result: s.listPrompts},
		methodGetPrompt:     {onServer: serverCall((*Server).getPrompt), needsParams: true, subject: "name", multiRound: true, result: s.promptResult},
		methodListResources: {onServer: serverCall((*Server).listResources), cacheable: true, result: s.listResources},
		methodListTemplates: {onServer: serverCall((*Server).listTemplates), cacheable: true, result: s.listResources},
		methodReadResource:  {onServer: serverCall((*Server).readResource), needsParams: true, subject: "uri", cacheable: true, multiRound: true, result: s.readResult},
		methodSubscribe:     {in: legacyEra, onServer: serverCall((*Server).subscribe), needsParams: true},
		methodUnsubscribe:   {in: legacyEra, onServer: serverCall((*Server).unsubscribe), needsParams: true},
		methodListen:        {in: modernEra, onServer: serverCall((*Server).listen), needsParams: true, unmetered: true},
		methodComplete:      {onServer: serverCall((*Server).complete), needsParams: true, params: s.complete},
		methodSetLevel:      {in: legacyEra, onServer: serverCall((*Server).setLevel), needsParams: true, unmetered: true},

		methodListRoots:     {in: legacyEra, onClient: clientCall((*Client).listRoots), result: s.rootsResult},
		methodCreateMessage: {in: legacyEra, onClient: clientCall((*Client).createMessage), needsParams: true, params: s.sampling, result: s.sampling},
		methodElicit:        {in: span{hasElicitation.first, latestLegacy}, onClient: clientCall((*Client).elicit), needsParams: true, params: s.elicit},

		notifyInitialized:      {in: legacyEra, onServer: serverNotice((*Server).initialized)},
		notifyRootsChanged:     {in: legacyEra, onServer: serverNotice((*Server).rootsChanged)},
		notifyCancelled:        {onServer: serverNotice(ignoreOnServer[*CancelledParams]), onClient: clientNotice(ignoreOnClient[*CancelledParams]), needsParams: true},
		notifyProgress:         {onServer: serverNotice((*Server).progress), onClient: clientNotice((*Client).progress), needsParams: true, params: s.progress},
		notifyLog:              {onClient: clientNotice((*Client).log), needsParams: true},
		notifyAcknowledged:     {in: modernEra, onClient: clientNotice(ignoreOnClient[*SubscriptionsAcknowledgedParams]), needsParams: true},
		notifyToolsChanged:     {onClient: clientNotice((*Client).toolsChanged)},
		notifyPromptsChanged:   {onClient: clientNotice((*Client).promptsChanged)},
		notifyResourcesChanged: {onClient: clientNotice((*Client).resourcesChanged)},
		notifyResourceUpdated:  {onClient: clientNotice((*Client).resourceUpdated), needsParams: true},
		notifyElicitComplete:   {in: hasElicitIDs, onClient: clientNotice((*Client).elicitationComplete), needsParams: true},
	}
}

// customMethod is the row of any method that is not in the table.
var customMethod = &method{in: always, custom: true}

// taskMethod is the row of the requests that the Tasks extension routes by task id.
var taskMethod = &method{in: always, custom: true, subject: "taskId"}

func methodNamed(name string) *method {
	if m := methods[name]; m != nil {
		return m
	}
	if name == "tasks/get" || name == "tasks/update" || name == "tasks/cancel" {
		return taskMethod
	}
	return customMethod
}

// The engine has acted on these by the time they are handled. They are in the
// table so that middleware sees them.
func ignoreOnServer[P Params](*Server, context.Context, *ServerRequest[P]) {}
func ignoreOnClient[P Params](*Client, context.Context, *ClientRequest[P]) {}

// An endpoint is how one side receives a method.
type endpoint struct {
	// request decodes a message for middleware and the handler.
	request func(arrival) (Request, error)
	handle  func(context.Context, Request) (Result, error)
	// newResult returns a value to decode a result into. It is nil for a notification.
	newResult func() Result
}

// An arrival is a message that is about to be decoded.
type arrival struct {
	session Session
	id      jsonrpc.ID
	extra   *RequestExtra
	params  rawParams
}

// paramsPtr is a pointer to a params struct.
type paramsPtr[T any] interface {
	*T
	Params
}

func decodeParams[P paramsPtr[T], T any](raw rawParams) (P, error) {
	if isNull(raw.text) {
		return nil, nil
	}
	params := P(new(T))
	if call, ok := Params(params).(*CallToolParamsRaw); ok && raw.fill(call) {
		return params, nil
	}
	if err := jsoncodec.Unmarshal(raw.text, params); err != nil {
		return nil, invalidParams("invalid params: %v", err)
	}
	return params, nil
}

func serverRequest[P paramsPtr[T], T any](a arrival) (Request, error) {
	params, err := decodeParams[P](a.params)
	return &ServerRequest[P]{Session: a.session.(*ServerSession), Params: params, Extra: a.extra, ID: a.id}, err
}

func clientRequest[P paramsPtr[T], T any](a arrival) (Request, error) {
	params, err := decodeParams[P](a.params)
	return &ClientRequest[P]{Session: a.session.(*ClientSession), Params: params, ID: a.id}, err
}

// narrow checks the type of a request, which middleware may have replaced.
func narrow[R Request](req Request) (R, error) {
	r, ok := req.(R)
	if !ok {
		return r, fmt.Errorf("middleware passed on a %T, not a %T", req, r)
	}
	return r, nil
}

func serverCall[P paramsPtr[T], R Result, T any](f func(*Server, context.Context, *ServerRequest[P]) (R, error)) *endpoint {
	return &endpoint{
		request:   serverRequest[P],
		newResult: newResult[R],
		handle: func(ctx context.Context, req Request) (Result, error) {
			r, err := narrow[*ServerRequest[P]](req)
			if err != nil {
				return nil, err
			}
			return f(r.Session.server, ctx, r)
		},
	}
}

func clientCall[P paramsPtr[T], R Result, T any](f func(*Client, context.Context, *ClientRequest[P]) (R, error)) *endpoint {
	return &endpoint{
		request:   clientRequest[P],
		newResult: newResult[R],
		handle: func(ctx context.Context, req Request) (Result, error) {
			r, err := narrow[*ClientRequest[P]](req)
			if err != nil {
				return nil, err
			}
			return f(r.Session.client, ctx, r)
		},
	}
}

func serverNotice[P paramsPtr[T], T any](f func(*Server, context.Context, *ServerRequest[P])) *endpoint {
	e := serverCall(func(s *Server, ctx context.Context, r *ServerRequest[P]) (Result, error) {
		f(s, ctx, r)
		return nil, nil
	})
	e.newResult = nil
	return e
}

func clientNotice[P paramsPtr[T], T any](f func(*Client, context.Context, *ClientRequest[P])) *endpoint {
	e := clientCall(func(c *Client, ctx context.Context, r *ClientRequest[P]) (Result, error) {
		f(c, ctx, r)
		return nil, nil
	})
	e.newResult = nil
	return e
}

// customEndpoints are the methods that a user has added to one client or server.
type customEndpoints struct{ byName sync.Map }

func (c *customEndpoints) get(name string) *endpoint {
	value, _ := c.byName.Load(name)
	e, _ := value.(*endpoint)
	return e
}

func (c *customEndpoints) add(caller, name string, e *endpoint) error {
	if methods[name] != nil {
		return fmt.Errorf("mcp: %s: %q shadows a standard MCP method", caller, name)
	}
	c.byName.Store(name, e)
	return nil
}
