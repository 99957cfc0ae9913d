package mcp

import "maps"

// capabilities returns a copy of those that the server declares now.
func (s *Server) capabilities() *ServerCapabilities {
	o := &s.opts
	c := ServerCapabilities{Logging: new(LoggingCapabilities)}
	if o.Capabilities != nil {
		c = *o.Capabilities
		c.Experimental, c.Extensions, c.Tasks = maps.Clone(c.Experimental), maps.Clone(c.Extensions), maps.Clone(c.Tasks)
		c.Tools, c.Prompts, c.Resources = clonePtr(c.Tools), clonePtr(c.Prompts), clonePtr(c.Resources)
	}
	s.mu.RLock()
	tools, prompts := o.HasTools || s.tools.len() > 0, o.HasPrompts || s.prompts.len() > 0
	resources := o.HasResources || s.resources.len()+s.templates.len() > 0
	extended := s.extended
	s.mu.RUnlock()
	if tools && c.Tools == nil {
		c.Tools = &ToolCapabilities{ListChanged: true}
	}
	if prompts && c.Prompts == nil {
		c.Prompts = &PromptCapabilities{ListChanged: true}
	}
	if resources && c.Resources == nil {
		c.Resources = &ResourceCapabilities{ListChanged: true}
	}
	if resources && o.SubscribeHandler != nil {
		c.Resources.Subscribe = true
	}
	if o.CompletionHandler != nil && c.Completions == nil {
		c.Completions = new(CompletionCapabilities)
	}
	for _, f := range extended {
		f(&c)
	}
	return &c
}
