// Package interop tests Belay against other MCP implementations, as their
// client and as their server, over each transport and era that both have.
//
// Every SDK implements the same small server:
//
//	add           returns {"sum": a+b}, as structured content and as text
//	fail          returns a tool error
//	ask           asks the user for a name and greets it
//	wait          reports progress, then blocks until it is cancelled
//	await_cancel  returns once a call of wait has been cancelled
//
// It also has the resource test://note and the prompt greet. Every SDK's client
// uses all of these.
package interop
