package verify

import (
	"net/url"
	"strings"
)

// sameURL reports whether two identifiers are equal, or are HTTP URLs that differ
// only in the case of scheme and host, a default port or an empty path.
func sameURL(a, b string) bool {
	return a == b || normalURL(a) == normalURL(b)
}

func normalURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || !isHTTP(u) {
		return raw
	}
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
	if u.Path == "" {
		u.Path = "/"
	}
	return u.String()
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}
