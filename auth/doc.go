// Package auth is OAuth for MCP servers and clients that speak HTTP.
//
// A server wraps its handler in [RequireBearerToken] and tells clients where to
// log in with [ProtectedResourceMetadataHandler]. Package
// [github.com/belay-mcp/belay/auth/verify] has ready verifiers for JWTs, token
// introspection and DPoP, and [github.com/belay-mcp/belay/auth/scopes] lets a
// tool demand scopes of its own.
//
// A client gives its transport an [OAuthHandler]. [AuthorizationCodeHandler] logs
// a person in through the browser, and [github.com/belay-mcp/belay/auth/extauth]
// has the flows for programs that act on their own and for enterprise sign-on.
package auth
