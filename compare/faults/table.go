package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/compare/faults/report"
)

// table has a row for each fault. It holds no timings, so every run prints the same.
func table(columns []column) string {
	var faults []string
	for _, f := range columns[0].findings {
		faults = append(faults, f.Fault)
	}
	var b strings.Builder
	b.WriteString("| Fault |")
	for _, c := range columns {
		fmt.Fprintf(&b, " %s |", c.title)
	}
	fmt.Fprintf(&b, "\n|---|%s\n", strings.Repeat("---|", len(columns)))
	for _, fault := range slices.Compact(faults) {
		fmt.Fprintf(&b, "| %s |", fault)
		for _, c := range columns {
			fmt.Fprintf(&b, " %s |", verdict(fault, c.findings))
		}
		b.WriteString("\n")
	}
	return b.String()
}

// verdict names the ways in which a fault showed, unless it showed in all or none.
func verdict(fault string, findings []report.Finding) string {
	var shown []string
	tried := 0
	for _, f := range findings {
		if f.Fault == fault {
			tried++
			if f.Shown {
				shown = append(shown, f.Way)
			}
		}
	}
	switch len(shown) {
	case 0:
		return "no"
	case tried:
		return "**yes**"
	}
	return "**yes** (" + strings.Join(shown, ", ") + ")"
}

func evidence(columns []column) string {
	var b strings.Builder
	for i, f := range columns[0].findings {
		fmt.Fprintf(&b, "\n%s: %s\n", f.Fault, f.Way)
		for _, c := range columns {
			fmt.Fprintf(&b, "  %-16s %s\n", c.title, c.findings[i].Evidence)
		}
	}
	return b.String()
}
