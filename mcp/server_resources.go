package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// A ResourceHandler reads a resource. If there is none at the URI, it returns
// [ResourceNotFoundError].
type ResourceHandler func(context.Context, *ReadResourceRequest) (*ReadResourceResult, error)

type resourceEntry struct {
	resource *Resource
	handler  ResourceHandler
}

func (e *resourceEntry) key() string      { return e.resource.URI }
func (e *resourceEntry) feature() Feature { return Feature{Name: e.key(), Resource: e.resource} }

type templateEntry struct {
	template *ResourceTemplate
	handler  ResourceHandler
	pattern  *uritemplate.Template
	literals []string // the text around its expressions
}

func (e *templateEntry) key() string { return e.template.URITemplate }
func (e *templateEntry) feature() Feature {
	return Feature{Name: e.key(), ResourceTemplate: e.template}
}

// matches looks for the template's literal text first, which rules out nearly
// every wrong template without running its regular expression.
func (e *templateEntry) matches(uri string) bool {
	if !strings.HasPrefix(uri, e.literals[0]) {
		return false
	}
	rest := uri
	for _, literal := range e.literals {
		var found bool
		if _, rest, found = strings.Cut(rest, literal); !found {
			return false
		}
	}
	return e.pattern.Regexp().MatchString(uri)
}

func literalsOf(template string) []string {
	parts := strings.Split(template, "{")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "}")
	}
	return parts
}

// AddResource adds a resource, in place of any with the same URI. It panics if the
// URI is malformed.
func (s *Server) AddResource(r *Resource, h ResourceHandler) {
	if r == nil {
		s.refuseFeature("AddResource: nil resource")
	} else if _, err := url.Parse(r.URI); err != nil {
		s.refuseFeature("AddResource: %w", err)
	} else {
		addEntry(s, &s.resources, &resourceEntry{r, h}, resourceList)
	}
}

// AddResourceTemplate adds a template, in place of any with the same pattern. It
// panics if the pattern is malformed. A URI is read from the resource that has it,
// or else from the first template, in sorted order, that matches it.
func (s *Server) AddResourceTemplate(t *ResourceTemplate, h ResourceHandler) {
	if t == nil {
		s.refuseFeature("AddResourceTemplate: nil template")
	} else if pattern, err := uritemplate.New(t.URITemplate); err != nil {
		s.refuseFeature("URI template %q is invalid: %w", t.URITemplate, err)
	} else {
		addEntry(s, &s.templates, &templateEntry{t, h, pattern, literalsOf(t.URITemplate)}, resourceList)
	}
}

// RemoveResources removes the resources with the given URIs, if there are any.
func (s *Server) RemoveResources(uris ...string) { removeEntries(s, &s.resources, uris, resourceList) }

// RemoveResourceTemplates removes the templates with the given patterns, if there
// are any.
func (s *Server) RemoveResourceTemplates(uriTemplates ...string) {
	removeEntries(s, &s.templates, uriTemplates, resourceList)
}

func (s *Server) listResources(ctx context.Context, req *ListResourcesRequest) (*ListResourcesResult, error) {
	entries, next, err := page(ctx, s, req, &s.resources, orZero(req.Params).Cursor)
	if err != nil {
		return nil, err
	}
	return &ListResourcesResult{
		Cacheable: s.cacheHints(ctx, req, Cacheable{}), NextCursor: next,
		Resources: mapped(entries, func(e *resourceEntry) *Resource { return e.resource }),
	}, nil
}

func (s *Server) listTemplates(ctx context.Context, req *ListResourceTemplatesRequest) (*ListResourceTemplatesResult, error) {
	entries, next, err := page(ctx, s, req, &s.templates, orZero(req.Params).Cursor)
	if err != nil {
		return nil, err
	}
	return &ListResourceTemplatesResult{
		Cacheable: s.cacheHints(ctx, req, Cacheable{}), NextCursor: next,
		ResourceTemplates: mapped(entries, func(e *templateEntry) *ResourceTemplate { return e.template }),
	}, nil
}

// A resourceSource is what serves a URI.
type resourceSource struct {
	handler  ResourceHandler // nil if nothing does
	mimeType string
	hidden   bool // something would, but not for this caller
}

func (s *Server) sourceOf(ctx context.Context, req Request, uri string) (source resourceSource) {
	if e, ok := lookUp(s, &s.resources, uri); ok {
		if !visible(ctx, s, req, e) {
			return resourceSource{hidden: true} // A template must not become a way around the filter.
		}
		return resourceSource{handler: e.handler, mimeType: e.resource.MIMEType}
	}
	for _, e := range sortedEntries(s, &s.templates) {
		if !e.matches(uri) {
			continue
		}
		if visible(ctx, s, req, e) {
			return resourceSource{handler: e.handler, mimeType: e.template.MIMEType}
		}
		source.hidden = true
	}
	return source
}

func (s *Server) readResource(ctx context.Context, req *ReadResourceRequest) (*ReadResourceResult, error) {
	uri := req.Params.URI
	source := s.sourceOf(ctx, req, uri)
	if source.handler == nil {
		return nil, ResourceNotFoundError(uri)
	}
	given, err := runRounds(ctx, req, source.handler)
	switch {
	case err != nil:
		return nil, err
	case given != nil && given.inputWanted().any():
		return given, nil
	case given == nil || given.Contents == nil:
		return nil, fmt.Errorf("reading resource %s: read handler returned nil information", uri)
	}
	// The handler may return the same values to every call, so they are copied.
	res := *given
	res.Cacheable = s.cacheHints(ctx, req, res.Cacheable)
	res.Contents = mapped(res.Contents, func(c *ResourceContents) *ResourceContents {
		if c = clonePtr(c); c != nil {
			c.URI, c.MIMEType = cmp.Or(c.URI, uri), cmp.Or(c.MIMEType, source.mimeType)
		}
		return c
	})
	return &res, nil
}
