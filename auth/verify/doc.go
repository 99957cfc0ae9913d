// Package verify checks OAuth access tokens on behalf of an MCP server.
//
// [JWT] and [Introspection] return verifiers for [auth.RequireBearerToken]: the
// first checks a signature locally, and the second asks the authorization server.
// [RequireDPoP] takes the place of that middleware where tokens are bound to a
// client's key.
//
// Both verifiers fill [auth.TokenInfo] in the same way. Scopes come from the
// "scope" claim, or else "scp". UserID is "sub"; failing that it is "username:"
// followed by that claim, or "client:" followed by "client_id". A token that
// names nobody is refused, since its sessions would be open to everybody. Extra
// holds all claims.
//
// When the authorization server cannot be consulted, requests are answered 503,
// so that clients keep their tokens. The cause goes to the Logger, at most once a
// second.
package verify
