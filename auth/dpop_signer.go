package auth

import "context"

// A DPoPSigner proves possession of the key that tokens are bound to (RFC 9449),
// which makes a stolen token useless. Package auth/clientkey implements it.
type DPoPSigner interface {
	// DPoPProof returns a new proof for one HTTP request. The access token is
	// empty at a token endpoint, and the nonce until the server has sent one.
	DPoPProof(ctx context.Context, method, url, accessToken, nonce string) (string, error)
}

// A DPoPHandler is an [OAuthHandler] whose tokens may be bound to a key. When a
// token's type is DPoP, transports send a proof with it and answer the server's
// demands for a nonce. A handler that wraps another must pass this method on.
type DPoPHandler interface {
	OAuthHandler

	// DPoPSigner returns the signer for the handler's tokens, or nil.
	DPoPSigner() DPoPSigner
}
