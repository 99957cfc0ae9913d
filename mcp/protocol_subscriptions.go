package mcp

// ToolListChangedParams announce a change to a server's tools.
type ToolListChangedParams struct {
	Meta `json:"_meta,omitempty"`
}

// PromptListChangedParams announce a change to a server's prompts.
type PromptListChangedParams struct {
	Meta `json:"_meta,omitempty"`
}

// ResourceListChangedParams announce a change to a server's list of resources.
type ResourceListChangedParams struct {
	Meta `json:"_meta,omitempty"`
}

// SubscribeParams ask to hear when a resource changes.
type SubscribeParams struct {
	Meta `json:"_meta,omitempty"`
	URI  string `json:"uri"`
}

// UnsubscribeParams undo a subscription.
type UnsubscribeParams struct {
	Meta `json:"_meta,omitempty"`
	URI  string `json:"uri"`
}

// ResourceUpdatedNotificationParams announce that a resource has changed.
type ResourceUpdatedNotificationParams struct {
	Meta `json:"_meta,omitempty"`
	URI  string `json:"uri"`
}

// NotificationSubscriptions choose what a listen stream carries.
type NotificationSubscriptions struct {
	ToolsListChanged     bool `json:"toolsListChanged,omitempty"`
	PromptsListChanged   bool `json:"promptsListChanged,omitempty"`
	ResourcesListChanged bool `json:"resourcesListChanged,omitempty"`
	// ResourceSubscriptions are the URIs whose updates it carries.
	ResourceSubscriptions []string `json:"resourceSubscriptions,omitempty"`
}

func (n NotificationSubscriptions) isEmpty() bool {
	return !n.ToolsListChanged && !n.PromptsListChanged && !n.ResourcesListChanged && len(n.ResourceSubscriptions) == 0
}

// SubscriptionsListenParams open a listen stream, which is how a modern client
// hears of changes.
type SubscriptionsListenParams struct {
	Meta          `json:"_meta,omitempty"`
	Notifications *NotificationSubscriptions `json:"notifications"`
}

// SubscriptionsAcknowledgedParams begin a listen stream, and say how much of what
// was asked for it will carry.
type SubscriptionsAcknowledgedParams struct {
	Meta          `json:"_meta,omitempty"`
	Notifications NotificationSubscriptions `json:"notifications"`
}

// A SubscriptionsListenResult says that the server has ended a listen stream on
// purpose.
type SubscriptionsListenResult struct {
	typedResult
	Meta `json:"_meta"`
}
