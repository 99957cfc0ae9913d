// Package peertext makes what came from a peer fit to keep and to show.
package peertext

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Longest is how many bytes of a text [Clip] keeps.
const Longest = 256

// Clip returns the start of s as valid UTF-8. It shares no memory with s, which may
// be part of a large message.
func Clip(s string) string {
	if len(s) > Longest {
		return strings.ToValidUTF8(s[:Longest], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(s, "?"))
}

// Fingerprint returns a name for a session id that cannot be used in its place, or
// "" for no id.
func Fingerprint(id string) string {
	if id == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:6])
}

var (
	// uriSecrets matches the user, query and fragment of a URI, even a malformed one.
	uriSecrets = regexp.MustCompile(`(?s)(//)[^/?#]*@|[?#].*`)
	urlInText  = regexp.MustCompile(`://[^\s"]+`)
)

// BareURI returns uri without its user, query and fragment, which may hold secrets.
func BareURI(uri string) string { return uriSecrets.ReplaceAllString(uri, "$1") }

// BareURLs applies [BareURI] to each URL in text.
func BareURLs(text string) string { return urlInText.ReplaceAllStringFunc(text, BareURI) }
