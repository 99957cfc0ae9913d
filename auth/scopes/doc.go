// Package scopes lets each tool of an MCP server demand OAuth scopes of its own.
//
// A client starts with a narrow token. When it calls a tool that needs more,
// [RequireForTools] answers with the challenge that makes it ask its user for
// the missing scopes and try again. [Imply] describes scopes that include others.
package scopes
