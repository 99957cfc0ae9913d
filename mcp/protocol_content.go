package mcp

import "errors"

// Content is one block of a result or message: a [*TextContent], [*ImageContent]
// or [*AudioContent] anywhere; a [*ResourceLink] or [*EmbeddedResource] from tools
// and prompts; a [*ToolUseContent] or [*ToolResultContent] in sampling.
type Content interface {
	// MarshalJSON encodes the block, with its "type".
	MarshalJSON() ([]byte, error)
	writeBlock(*encoder)
}

// TextContent is text.
type TextContent struct {
	// Text is what the model or the user reads.
	Text string
	// Meta and Annotations are optional hints for the receiver.
	Meta        Meta
	Annotations *Annotations
}

// ImageContent is a picture.
type ImageContent struct {
	// Meta and Annotations are optional hints for the receiver.
	Meta        Meta
	Annotations *Annotations
	// Data is the file's bytes. They are put in base64 on the way.
	Data []byte
	// MIMEType is the format, such as "image/png".
	MIMEType string
}

// AudioContent is a sound.
type AudioContent struct {
	// Data is the file's bytes. They are put in base64 on the way.
	Data []byte
	// MIMEType is the format, such as "audio/wav".
	MIMEType string
	// Meta and Annotations are optional hints for the receiver.
	Meta        Meta
	Annotations *Annotations
}

// A ResourceLink points to a resource that the client can read. Its fields are
// those of [Resource].
type ResourceLink struct {
	// URI, Name, Title, Description, MIMEType and Size describe the resource.
	URI         string
	Name        string
	Title       string
	Description string
	MIMEType    string
	Size        *int64
	// Meta and Annotations are optional hints for the receiver.
	Meta        Meta
	Annotations *Annotations
	Icons       []Icon `json:"icons,omitempty"`
}

// An EmbeddedResource is the contents of a resource, in place.
type EmbeddedResource struct {
	// Resource holds the URI and the text or bytes.
	Resource *ResourceContents
	// Meta and Annotations are optional hints for the receiver.
	Meta        Meta
	Annotations *Annotations
}

// ToolUseContent is a model's wish to call a tool.
type ToolUseContent struct {
	// ID is repeated by the [ToolResultContent] that answers it.
	ID string
	// Name is the tool, and Input its arguments.
	Name  string
	Input map[string]any
	// Meta is the "_meta" member.
	Meta Meta
}

// ToolResultContent gives a model the result of a tool that it called. Its fields
// are those of [CallToolResult].
type ToolResultContent struct {
	// ToolUseID is the ID of the [ToolUseContent] that this answers.
	ToolUseID string
	// Content, StructuredContent, IsError and Meta are those of the tool's result.
	Content           []Content
	StructuredContent any
	IsError           bool
	Meta              Meta
}

// MarshalJSON implements [Content].
func (c *TextContent) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

// MarshalJSON implements [Content].
func (c *ImageContent) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

// MarshalJSON implements [Content].
func (c AudioContent) MarshalJSON() ([]byte, error) { return marshalBlock(&c) }

// MarshalJSON implements [Content].
func (c *ResourceLink) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

// MarshalJSON implements [Content].
func (c *EmbeddedResource) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

// MarshalJSON implements [Content].
func (c *ToolUseContent) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

// MarshalJSON implements [Content].
func (c *ToolResultContent) MarshalJSON() ([]byte, error) { return marshalBlock(c) }

func marshalBlock(c Content) ([]byte, error) {
	e := newObject()
	c.writeBlock(e)
	return e.finish()
}

func (c *TextContent) writeBlock(e *encoder) {
	e.key("type").text("text")
	e.key("text").text(c.Text)
	e.remarks(c.Meta, c.Annotations)
}

func (c *ImageContent) writeBlock(e *encoder) {
	e.media("image", c.MIMEType, c.Data)
	e.remarks(c.Meta, c.Annotations)
}

func (c *AudioContent) writeBlock(e *encoder) {
	e.media("audio", c.MIMEType, c.Data)
	e.remarks(c.Meta, c.Annotations)
}

func (c *ResourceLink) writeBlock(e *encoder) {
	e.key("type").text("resource_link")
	e.optionalText("mimeType", c.MIMEType)
	e.key("uri").text(c.URI)
	e.key("name").text(c.Name)
	e.optionalText("title", c.Title)
	e.optionalText("description", c.Description)
	if c.Size != nil {
		e.key("size").value(*c.Size)
	}
	e.remarks(c.Meta, c.Annotations)
	if len(c.Icons) > 0 {
		e.key("icons").value(c.Icons)
	}
}

func (c *EmbeddedResource) writeBlock(e *encoder) {
	e.key("type").text("resource")
	if c.Resource != nil {
		e.key("resource").resource(c.Resource)
	}
	e.remarks(c.Meta, c.Annotations)
}

func (c *ToolUseContent) writeBlock(e *encoder) {
	e.key("type").text("tool_use")
	e.key("id").text(c.ID)
	e.key("name").text(c.Name)
	if c.Input == nil {
		e.key("input").raw(emptyObject)
	} else {
		e.key("input").value(c.Input)
	}
	e.meta(c.Meta)
}

func (c *ToolResultContent) writeBlock(e *encoder) {
	e.key("type").text("tool_result")
	e.key("toolUseId").text(c.ToolUseID)
	e.key("content").contents(orEmpty(c.Content))
	if c.StructuredContent != nil {
		e.key("structuredContent").value(c.StructuredContent)
	}
	e.flag("isError", c.IsError)
	e.meta(c.Meta)
}

func (e *encoder) media(kind, mimeType string, data []byte) {
	e.key("type").text(kind)
	e.key("mimeType").text(mimeType)
	e.key("data").base64(data)
}

func (e *encoder) remarks(meta Meta, annotations *Annotations) {
	e.meta(meta)
	if annotations != nil {
		e.key("annotations").value(annotations)
	}
}

var errNilContent = errors.New("nil content")

func (e *encoder) content(c Content) {
	if isNil(c) {
		e.fail(errNilContent)
		return
	}
	e.open('{')
	c.writeBlock(e)
	e.close('}')
}

func (e *encoder) contents(blocks []Content) {
	if blocks == nil {
		e.value(nil)
		return
	}
	e.open('[')
	for _, c := range blocks {
		e.content(c)
	}
	e.close(']')
}
