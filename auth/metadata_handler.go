package auth

import (
	"encoding/json"
	"net/http"

	"github.com/belay-mcp/belay/oauthex"
)

// ProtectedResourceMetadataHandler serves metadata, the RFC 9728 document that
// tells clients which authorization servers issue tokens for this server. Mount
// it outside [RequireBearerToken], at /.well-known/oauth-protected-resource
// followed by the path of the MCP endpoint.
//
// The document is public, so pages on any origin may read it. It goes out as
// given, unchecked.
func ProtectedResourceMetadataHandler(metadata *oauthex.ProtectedResourceMetadata) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Access-Control-Allow-Methods", "GET, OPTIONS")
		header.Set("Access-Control-Allow-Headers", "Content-Type")
		switch r.Method {
		case http.MethodOptions:
			w.WriteHeader(http.StatusNoContent)
		case http.MethodGet:
			header.Set("Content-Type", "application/json")
			// The type always encodes, so an error means that the reader has left.
			_ = json.NewEncoder(w).Encode(metadata)
		default:
			header.Set("Allow", "GET, OPTIONS")
			http.Error(w, "Method not allowed", http.StatusMethodNotAllowed)
		}
	})
}
