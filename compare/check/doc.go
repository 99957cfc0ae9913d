// Package check tests "belay check", as the built program, on real servers: Belay's
// examples, and one on v1.8.0 of the official SDK, which has a module of its own.
package check
