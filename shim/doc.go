// Package shim is the root of a module that stands in for the official Go SDK.
// It declares that SDK's module path, and its packages hold only aliases of
// Belay's types and functions that forward to Belay's. Named in a replace
// directive, it puts a program and all of its dependencies on Belay.
//
// The packages are generated: run "go generate" here when Belay's API changes.
package shim

//go:generate go run ./internal/generate
