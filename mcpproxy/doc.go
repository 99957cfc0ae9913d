// Package mcpproxy presents one or many MCP servers as one.
//
// A [Proxy] has an ordinary [mcp.Server], which can be served over any transport
// and in any revision, whatever its upstreams speak. Arguments and results pass
// through as the bytes that they came in. Protocol metadata and credentials do
// not: each hop has its own.
//
// Each client session gets its own connection to each upstream, so that logs and
// requests for input reach the client that they belong to and no other. See
// [Upstream.Shared] for the alternative, and docs/gateways.md for the rest.
package mcpproxy
