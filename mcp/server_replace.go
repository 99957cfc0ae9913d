package mcp

import "errors"

// ReplaceTools swaps all of the server's tools, in one step and with one
// notification, for those that add gives to stage. If any of them is wrong, it
// returns why, where adding it to s would panic, and changes nothing.
func (s *Server) ReplaceTools(add func(stage *Server)) error {
	return s.replace(add, toolList, func(stage *Server) { s.tools.takeOver(&stage.tools) })
}

// ReplacePrompts is [Server.ReplaceTools] for prompts.
func (s *Server) ReplacePrompts(add func(stage *Server)) error {
	return s.replace(add, promptList, func(stage *Server) { s.prompts.takeOver(&stage.prompts) })
}

// ReplaceResources is [Server.ReplaceTools] for resources and resource templates.
func (s *Server) ReplaceResources(add func(stage *Server)) error {
	return s.replace(add, resourceList, func(stage *Server) {
		s.resources.takeOver(&stage.resources)
		s.templates.takeOver(&stage.templates)
	})
}

func (s *Server) replace(add func(*Server), changed listKind, takeOver func(*Server)) error {
	stage := NewServer(s.impl, &s.opts)
	stage.refused = new([]error)
	add(stage)
	stage.mu.Lock()
	defer stage.mu.Unlock()
	if err := errors.Join(*stage.refused...); err != nil {
		return err
	}
	s.mu.Lock()
	takeOver(stage)
	s.mu.Unlock()
	s.listChanged(changed)
	return nil
}
