package mcp

// This file says which protocol types are Params, Results and RequestParams.

func (*ParamsBase) isParams()                        {}
func (*CallToolParams) isParams()                    {}
func (*CallToolParamsRaw) isParams()                 {}
func (*CancelledParams) isParams()                   {}
func (*CompleteParams) isParams()                    {}
func (*CreateMessageParams) isParams()               {}
func (*CreateMessageWithToolsParams) isParams()      {}
func (*DiscoverParams) isParams()                    {}
func (*ElicitParams) isParams()                      {}
func (*ElicitationCompleteParams) isParams()         {}
func (*GetPromptParams) isParams()                   {}
func (*InitializeParams) isParams()                  {}
func (*InitializedParams) isParams()                 {}
func (*ListPromptsParams) isParams()                 {}
func (*ListResourceTemplatesParams) isParams()       {}
func (*ListResourcesParams) isParams()               {}
func (*ListRootsParams) isParams()                   {}
func (*ListToolsParams) isParams()                   {}
func (*LoggingMessageParams) isParams()              {}
func (*PingParams) isParams()                        {}
func (*ProgressNotificationParams) isParams()        {}
func (*PromptListChangedParams) isParams()           {}
func (*ReadResourceParams) isParams()                {}
func (*ResourceListChangedParams) isParams()         {}
func (*ResourceUpdatedNotificationParams) isParams() {}
func (*RootsListChangedParams) isParams()            {}
func (*SetLoggingLevelParams) isParams()             {}
func (*SubscribeParams) isParams()                   {}
func (*SubscriptionsAcknowledgedParams) isParams()   {}
func (*SubscriptionsListenParams) isParams()         {}
func (*ToolListChangedParams) isParams()             {}
func (*UnsubscribeParams) isParams()                 {}

func (*ResultBase) isResult()                   {}
func (*emptyResult) isResult()                  {}
func (*CallToolResult) isResult()               {}
func (*CompleteResult) isResult()               {}
func (*CreateMessageResult) isResult()          {}
func (*CreateMessageWithToolsResult) isResult() {}
func (*DiscoverResult) isResult()               {}
func (*ElicitResult) isResult()                 {}
func (*GetPromptResult) isResult()              {}
func (*InitializeResult) isResult()             {}
func (*ListPromptsResult) isResult()            {}
func (*ListResourceTemplatesResult) isResult()  {}
func (*ListResourcesResult) isResult()          {}
func (*ListRootsResult) isResult()              {}
func (*ListToolsResult) isResult()              {}
func (*ReadResourceResult) isResult()           {}
func (*SubscriptionsListenResult) isResult()    {}

// GetProgressToken implements [RequestParams].
func (x *CallToolParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *CallToolParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *CallToolParamsRaw) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *CallToolParamsRaw) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *CancelledParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *CancelledParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *CreateMessageParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *CreateMessageParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *CreateMessageWithToolsParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *CreateMessageWithToolsParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *DiscoverParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *DiscoverParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ElicitParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ElicitParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *GetPromptParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *GetPromptParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *InitializeParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *InitializeParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *InitializedParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *InitializedParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ListPromptsParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ListPromptsParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ListResourceTemplatesParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ListResourceTemplatesParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ListResourcesParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ListResourcesParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ListRootsParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ListRootsParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ListToolsParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ListToolsParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *LoggingMessageParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *LoggingMessageParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *PingParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *PingParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *PromptListChangedParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *PromptListChangedParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ReadResourceParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ReadResourceParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ResourceListChangedParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ResourceListChangedParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *RootsListChangedParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *RootsListChangedParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *SetLoggingLevelParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *SetLoggingLevelParams) SetProgressToken(t any) { x.setProgressToken(t) }

// GetProgressToken implements [RequestParams].
func (x *ToolListChangedParams) GetProgressToken() any { return x.progressToken() }

// SetProgressToken implements [RequestParams].
func (x *ToolListChangedParams) SetProgressToken(t any) { x.setProgressToken(t) }
