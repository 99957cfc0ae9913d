// Package oauthex holds the parts of OAuth 2 that MCP needs and
// golang.org/x/oauth2 lacks: the metadata of protected resources (RFC 9728) and
// authorization servers (RFC 8414), dynamic client registration (RFC 7591),
// token exchange (RFC 8693) and WWW-Authenticate challenges (RFC 9110).
//
// Most programs use these through the handlers of packages auth and extauth.
package oauthex
