// Package extauth has OAuth handlers for the authorization extensions of MCP,
// none of which asks a user for consent:
//
//   - [ClientCredentialsHandler], for a service with a secret or a key of its own
//   - [JWTBearerHandler], for a workload whose platform vouches for it
//   - [EnterpriseHandler], for a user whose company's identity provider decides
package extauth
