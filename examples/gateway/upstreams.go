package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay-mcp/belay/mcp"
)

func weatherServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "weather", Version: "1.0.0"}, &mcp.ServerOptions{PortableSchemas: true})
	mcp.AddTool(server, &mcp.Tool{Name: "forecast", Description: "Tells tomorrow's weather."}, says("Rain."))
	return server
}

func notesServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1.0.0"}, &mcp.ServerOptions{PortableSchemas: true})
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Adds a note."}, addNote)
	mcp.AddTool(server, &mcp.Tool{Name: "erase", Description: "Erases all notes."}, says("Erased."))
	return server
}

// addNote calls its client, as only a legacy server can.
func addNote(ctx context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
	answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{
		Message:         "What is the note's title?",
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"title":{"type":"string"}},"required":["title"]}`),
	})
	if err != nil {
		return nil, nil, err
	}
	if answer.Action != "accept" {
		return text("Nothing was added."), nil, nil
	}
	return text(fmt.Sprintf("Added %q.", answer.Content["title"])), nil, nil
}

func says(answer string) mcp.ToolHandlerFor[any, any] {
	return func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
		return text(answer), nil, nil
	}
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}
