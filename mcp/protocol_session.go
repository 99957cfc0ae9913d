package mcp

// InitializeParams open a legacy session.
type InitializeParams struct {
	Meta         `json:"_meta,omitempty"`
	Capabilities *ClientCapabilities `json:"capabilities"`
	ClientInfo   *Implementation     `json:"clientInfo"`
	// ProtocolVersion is the revision that the client would like.
	ProtocolVersion string `json:"protocolVersion"`
}

// An InitializeResult is a server's side of the legacy handshake.
type InitializeResult struct {
	Meta         `json:"_meta,omitempty"`
	Capabilities *ServerCapabilities `json:"capabilities"`
	// Instructions tell a model how to use the server.
	Instructions string `json:"instructions,omitempty"`
	// ProtocolVersion is the revision that the session will speak.
	ProtocolVersion string          `json:"protocolVersion"`
	ServerInfo      *Implementation `json:"serverInfo"`
}

// InitializedParams end the legacy handshake.
type InitializedParams struct {
	Meta `json:"_meta,omitempty"`
}

// DiscoverParams are the params of server/discover.
type DiscoverParams struct {
	Meta `json:"_meta,omitempty"`
}

// A DiscoverResult describes a modern server.
type DiscoverResult struct {
	typedResult
	Meta `json:"_meta,omitempty"`
	Cacheable
	SupportedVersions []string            `json:"supportedVersions"`
	Capabilities      *ServerCapabilities `json:"capabilities"`
	// Instructions tell a model how to use the server.
	Instructions string `json:"instructions,omitempty"`
}

// PingParams are the params of ping.
type PingParams struct {
	Meta `json:"_meta,omitempty"`
}

// CancelledParams withdraw a request.
type CancelledParams struct {
	Meta      `json:"_meta,omitempty"`
	Reason    string `json:"reason,omitempty"`
	RequestID any    `json:"requestId"`
}

// ProgressNotificationParams say how far a request has come.
type ProgressNotificationParams struct {
	Meta `json:"_meta,omitempty"`
	// ProgressToken is the one that the request carried.
	ProgressToken any    `json:"progressToken"`
	Message       string `json:"message,omitempty"`
	// Progress must grow from one notification to the next.
	Progress float64 `json:"progress"`
	// Total is where Progress will end, or zero if that is unknown.
	Total float64 `json:"total,omitempty"`
}

// A LoggingLevel is a syslog severity, from "debug" through "info", "notice",
// "warning", "error", "critical" and "alert" to "emergency".
type LoggingLevel string

// SetLoggingLevelParams ask for the log messages of a level and above.
type SetLoggingLevelParams struct {
	Meta  `json:"_meta,omitempty"`
	Level LoggingLevel `json:"level"`
}

// LoggingMessageParams are a log message from a server.
type LoggingMessageParams struct {
	Meta `json:"_meta,omitempty"`
	// Data is anything that encodes as JSON.
	Data  any          `json:"data"`
	Level LoggingLevel `json:"level"`
	// Logger names the message's source.
	Logger string `json:"logger,omitempty"`
}
