// Package oidc tests Belay's OAuth client and token verifiers against
// oidc-provider, an independent authorization server.
package oidc
