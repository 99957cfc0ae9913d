// Package compare holds no code. Its module keeps the checks that need other
// MCP implementations, so that the product's module does not depend on them.
package compare
