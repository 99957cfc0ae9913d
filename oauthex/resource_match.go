package oauthex

import (
	"slices"
	"strings"
)

// MatchesResource reports whether one of claims, such as the audiences of a
// token, names resource. One trailing slash on either side is ignored, because
// issuers disagree on whether to keep it. Nothing else is normalized, not even
// the case of the host or a default port.
func MatchesResource(claims []string, resource string) bool {
	want := strings.TrimSuffix(resource, "/")
	return slices.ContainsFunc(claims, func(claim string) bool {
		return strings.TrimSuffix(claim, "/") == want
	})
}
