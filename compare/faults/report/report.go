// Package report is what the probe tells the command that runs it.
package report

// A Report is what the probe found on one SDK.
type Report struct {
	SDK      string // the import path of its package mcp
	Findings []Finding
}

// A Finding is the result of provoking one fault in one way.
type Finding struct {
	Fault, Way string
	Shown      bool
	Evidence   string
}
