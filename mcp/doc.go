// Package mcp is a Model Context Protocol SDK: clients, servers and the
// transports between them, for every revision from 2024-11-05 to 2026-07-28.
//
// Its API is that of the official Go SDK, with additions. Its promise is that
// every request ends in exactly one [Outcome], which an [Observer] can see.
//
// A [Server] offers tools, prompts and resources:
//
//	server := mcp.NewServer(&mcp.Implementation{Name: "calculator", Version: "1.0.0"}, nil)
//	mcp.AddTool(server, &mcp.Tool{Name: "add"}, add)
//	err := server.Run(ctx, &mcp.StdioTransport{})
//
// A [Client] connects to one over a [Transport], which gives a [ClientSession]:
//
//	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil)
//	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url}, nil)
//	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "add", Arguments: in})
//
// These docs call the revisions up to 2025-11-25 legacy: they begin with a
// handshake and keep a session. They call 2026-07-28 modern: each request says
// all that the server needs to know. Roots, sampling and logging work in both,
// though the modern revision advises against new uses of them.
package mcp
