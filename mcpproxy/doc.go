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

// The words of this package, from the outside in:
//
//	client    a session of the proxy's server that outlasts a request
//	caller    the sender of one request, with or without such a session
//	request   what a caller wants of a single upstream
//	call      a request on its way through that upstream
//	upstream  a server behind the proxy
//	line      keeps a link to an upstream up, for one client or in common
//	link      one connection to an upstream: a line's, or lent to one call at a time
//	catalog   one list of one link, as clients may see it
