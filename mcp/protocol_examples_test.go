package mcp_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/internal/testenv"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func ftRecode[T any](text []byte) ([]byte, error) {
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// ftRecodeBlock passes a block of content through a message, which tells its type.
func ftRecodeBlock[Message any](text []byte) ([]byte, error) {
	text, err := ftRecode[Message]([]byte(`{"role":"user","content":` + string(text) + `}`))
	if err != nil {
		return nil, err
	}
	var message struct{ Content json.RawMessage }
	err = json.Unmarshal(text, &message)
	return message.Content, err
}

// ftCodecs has the Go type for each definition of the schema, and for a request or
// notification that of its params.
var ftCodecs = map[string]func([]byte) ([]byte, error){
	"AudioContent":                          ftRecodeBlock[mcp.PromptMessage],
	"BlobResourceContents":                  ftRecode[mcp.ResourceContents],
	"CallToolRequest":                       ftRecode[mcp.CallToolParamsRaw],
	"CallToolResult":                        ftRecode[mcp.CallToolResult],
	"CancelledNotification":                 ftRecode[mcp.CancelledParams],
	"ClientCapabilities":                    ftRecode[mcp.ClientCapabilities],
	"CompleteRequest":                       ftRecode[mcp.CompleteParams],
	"CompleteResult":                        ftRecode[mcp.CompleteResult],
	"CreateMessageRequest":                  ftRecode[mcp.CreateMessageWithToolsParams],
	"CreateMessageResult":                   ftRecode[mcp.CreateMessageWithToolsResult],
	"DiscoverRequest":                       ftRecode[mcp.DiscoverParams],
	"DiscoverResult":                        ftRecode[mcp.DiscoverResult],
	"ElicitRequest":                         ftRecode[mcp.ElicitParams],
	"ElicitRequestForm":                     ftRecode[mcp.ElicitParams],
	"ElicitRequestURL":                      ftRecode[mcp.ElicitParams],
	"ElicitResult":                          ftRecode[mcp.ElicitResult],
	"EmbeddedResource":                      ftRecodeBlock[mcp.PromptMessage],
	"GetPromptRequest":                      ftRecode[mcp.GetPromptParams],
	"GetPromptResult":                       ftRecode[mcp.GetPromptResult],
	"ImageContent":                          ftRecodeBlock[mcp.PromptMessage],
	"InputRequests":                         ftRecode[mcp.InputRequestMap],
	"InputRequiredResult":                   ftRecode[mcp.CallToolResult],
	"InputResponses":                        ftRecode[mcp.InputResponseMap],
	"ListPromptsRequest":                    ftRecode[mcp.ListPromptsParams],
	"ListPromptsResult":                     ftRecode[mcp.ListPromptsResult],
	"ListResourceTemplatesRequest":          ftRecode[mcp.ListResourceTemplatesParams],
	"ListResourceTemplatesResult":           ftRecode[mcp.ListResourceTemplatesResult],
	"ListResourcesRequest":                  ftRecode[mcp.ListResourcesParams],
	"ListResourcesResult":                   ftRecode[mcp.ListResourcesResult],
	"ListRootsRequest":                      ftRecode[mcp.ListRootsParams],
	"ListRootsResult":                       ftRecode[mcp.ListRootsResult],
	"ListToolsRequest":                      ftRecode[mcp.ListToolsParams],
	"ListToolsResult":                       ftRecode[mcp.ListToolsResult],
	"LoggingMessageNotification":            ftRecode[mcp.LoggingMessageParams],
	"ModelPreferences":                      ftRecode[mcp.ModelPreferences],
	"PaginatedRequest":                      ftRecode[mcp.ListToolsParams],
	"ProgressNotification":                  ftRecode[mcp.ProgressNotificationParams],
	"PromptListChangedNotification":         ftRecode[mcp.PromptListChangedParams],
	"ReadResourceRequest":                   ftRecode[mcp.ReadResourceParams],
	"ReadResourceResult":                    ftRecode[mcp.ReadResourceResult],
	"Resource":                              ftRecode[mcp.Resource],
	"ResourceLink":                          ftRecodeBlock[mcp.PromptMessage],
	"ResourceListChangedNotification":       ftRecode[mcp.ResourceListChangedParams],
	"ResourceUpdatedNotification":           ftRecode[mcp.ResourceUpdatedNotificationParams],
	"Root":                                  ftRecode[mcp.Root],
	"SamplingMessage":                       ftRecode[mcp.SamplingMessageV2],
	"ServerCapabilities":                    ftRecode[mcp.ServerCapabilities],
	"SubscriptionsAcknowledgedNotification": ftRecode[mcp.SubscriptionsAcknowledgedParams],
	"SubscriptionsListenRequest":            ftRecode[mcp.SubscriptionsListenParams],
	"SubscriptionsListenResult":             ftRecode[mcp.SubscriptionsListenResult],
	"TextContent":                           ftRecodeBlock[mcp.PromptMessage],
	"TextResourceContents":                  ftRecode[mcp.ResourceContents],
	"Tool":                                  ftRecode[mcp.Tool],
	"ToolListChangedNotification":           ftRecode[mcp.ToolListChangedParams],
	"ToolResultContent":                     ftRecodeBlock[mcp.SamplingMessageV2],
	"ToolUseContent":                        ftRecodeBlock[mcp.SamplingMessageV2],
}

func TestProtocolExamplesSurviveDecodingAndEncoding(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Data(t, "mcp-schema", "examples-"+ftModern), "*", "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		def := filepath.Base(filepath.Dir(file))
		t.Run(def+"/"+filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			ftOK(t, err)
			var members map[string]json.RawMessage
			ftOK(t, json.Unmarshal(text, &members))
			if members["jsonrpc"] != nil {
				msg, err := jsonrpc.DecodeMessage(text)
				ftOK(t, err)
				again, err := jsonrpc.EncodeMessage(msg)
				ftOK(t, err)
				ftSameJSON(t, json.RawMessage(again), string(text))
			}
			if members["jsonrpc"] != nil || members["method"] != nil {
				if text = append(append(members["params"], members["result"]...), members["error"]...); text == nil {
					return
				}
			}
			recode := ftCodecs[strings.TrimSuffix(strings.TrimSuffix(def, "Params"), "Response")]
			switch {
			case strings.HasSuffix(def, "Error"):
				recode = ftRecode[jsonrpc.Error]
			case strings.HasSuffix(def, "Schema"):
				recode = ftRecode[jsonschema.Schema]
			case recode == nil:
				t.Fatal("no Go type is known for it")
			}
			again, err := recode(text)
			ftOK(t, err)
			var want bytes.Buffer
			ftOK(t, json.Compact(&want, text))
			ftSameJSON(t, json.RawMessage(again), want.String())
		})
	}
}
