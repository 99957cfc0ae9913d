package mcp_test

import (
	"context"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func conversation(blocks ...mcp.Content) *mcp.CreateMessageWithToolsParams {
	return &mcp.CreateMessageWithToolsParams{MaxTokens: 9, Messages: []*mcp.SamplingMessageV2{{Role: "user", Content: blocks}}}
}

// parrot answers with the blocks of the first message.
func parrot() *mcp.ClientOptions {
	return &mcp.ClientOptions{CreateMessageWithToolsHandler: func(_ context.Context, req *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
		return &mcp.CreateMessageWithToolsResult{Meta: fullMeta, Role: "assistant", Model: "parrot", Content: req.Params.Messages[0].Content}, nil
	}}
}

func TestToolBlocksSurviveSampling(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		params := conversation(
			&mcp.ToolUseContent{ID: "1", Name: "add", Input: map[string]any{"a": 1}},
			&mcp.ToolResultContent{ToolUseID: "1", Content: []mcp.Content{&mcp.TextContent{Text: "no"}}, StructuredContent: map[string]any{"n": 2}, IsError: true})
		params.Tools = []*mcp.Tool{{Name: "add", InputSchema: objectSchema}}
		res, err := callableClient(t, revisionLegacy, parrot()).CreateMessageWithTools(t.Context(), params)
		must(t, err)
		wantEqual(t, res.Meta, fullMeta)
		wantJSON(t, res.Content, `[
			{"type":"tool_use","id":"1","name":"add","input":{"a":1}},
			{"type":"tool_result","toolUseId":"1","content":[{"type":"text","text":"no"}],"structuredContent":{"n":2},"isError":true}]`)
	})
}

func TestSamplingOfOneBlockRefusesSeveral(t *testing.T) {
	runInBubble(t, "handler", func(t *testing.T) {
		ss := callableClient(t, revisionLegacy, &mcp.ClientOptions{CreateMessageHandler: func(_ context.Context, req *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Content: req.Params.Messages[0].Content}, nil
		}})
		res, err := ss.CreateMessageWithTools(t.Context(), conversation(&mcp.TextContent{Text: "one"}))
		must(t, err)
		wantJSON(t, res.Content, `[{"type":"text","text":"one"}]`)
		wantFailure(t, errorOf(ss.CreateMessageWithTools(t.Context(), conversation(fullText, fullText))), "use CreateMessageWithToolsHandler")
	})
	runInBubble(t, "caller", func(t *testing.T) {
		ss := callableClient(t, revisionLegacy, &mcp.ClientOptions{CreateMessageWithToolsHandler: func(context.Context, *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
			return &mcp.CreateMessageWithToolsResult{Content: []mcp.Content{fullText, fullText}}, nil
		}})
		wantFailure(t, errorOf(ss.CreateMessage(t.Context(), nil)), "use CreateMessageWithTools")
	})
}

func TestOlderRevisionIsNotSentPartOfAConversation(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ss := callableClient(t, revision2024, parrot())
		must(t, errorOf(ss.CreateMessageWithTools(t.Context(), conversation(fullText))))
		for lacking, params := range map[string]*mcp.CreateMessageWithToolsParams{
			"several blocks": conversation(fullText, fullText),
			"tool_use":       conversation(&mcp.ToolUseContent{ID: "1"}),
			"audio":          conversation(new(mcp.AudioContent)),
		} {
			wantFailure(t, errorOf(ss.CreateMessageWithTools(t.Context(), params)), revision2024, lacking)
		}
	})
}

func TestSamplingHandlerThatReturnsNothingIsAnError(t *testing.T) {
	for name, opts := range map[string]*mcp.ClientOptions{
		"CreateMessageHandler": {CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { return nil, nil }},
		"CreateMessageWithToolsHandler": {CreateMessageWithToolsHandler: func(context.Context, *mcp.CreateMessageWithToolsRequest) (*mcp.CreateMessageWithToolsResult, error) {
			return nil, nil
		}},
	} {
		runInBubble(t, name, func(t *testing.T) {
			err := errorOf(callableClient(t, revisionLegacy, opts).CreateMessage(t.Context(), nil))
			wantCode(t, err, jsonrpc.CodeInternalError)
			wantFailure(t, err, name)
		})
	}
}
