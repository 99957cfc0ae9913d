package mcpdebug

import (
	"maps"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// Stats are a server's counters since [NewHandler]. They leave out the SDK's own
// requests, such as listen streams. In JSON a duration is in nanoseconds.
type Stats struct {
	// Sessions is how many are open now, counting each stateless request as one.
	Sessions int `json:"sessions"`
	// InFlight is how many requests, in either direction, have no outcome yet, and
	// CancelledRunning how many of those the client has withdrawn.
	InFlight         int `json:"inFlight"`
	CancelledRunning int `json:"cancelledRunning"`
	// Outcomes counts the requests that have ended, in either direction.
	Outcomes map[mcp.OutcomeKind]int64 `json:"outcomes"`
	// ResultsLost counts the results that a handler finished and nobody received.
	ResultsLost int64 `json:"resultsLost"`
	// Tools has the first 1,000 tools to have run, by name. Calls that name any other
	// tool, or one that does not exist, are under "".
	Tools map[string]ToolStats `json:"tools"`
}

// ToolStats are the counters of one tool.
type ToolStats struct {
	// Calls counts all that have ended. The next four are parts of it: Errors were
	// answered with one, and the others had the outcome that they are named for.
	Calls         int64 `json:"calls"`
	Errors        int64 `json:"errors"`
	Rejected      int64 `json:"rejected"`
	Cancelled     int64 `json:"cancelled"`
	Undeliverable int64 `json:"undeliverable"`
	ResultsLost   int64 `json:"resultsLost"`
	// P50, P99 and Max describe the durations of the last 256 calls that were not rejected.
	P50 time.Duration `json:"p50"`
	P99 time.Duration `json:"p99"`
	Max time.Duration `json:"max"`
}

// Stats returns the counters that the page shows. It visits every open session.
func (h *Handler) Stats() Stats { return h.stats(h.survey()) }

func (h *Handler) stats(sessions []surveyed) Stats {
	var stats Stats
	for _, s := range sessions {
		if !s.closed {
			stats.Sessions++
		}
		stats.InFlight += len(s.requests)
		for _, req := range s.requests {
			if req.Cancelled {
				stats.CancelledRunning++
			}
		}
	}

	r := &h.record
	r.mu.Lock()
	stats.Outcomes, stats.ResultsLost = maps.Clone(r.outcomes), r.resultsLost
	tools := make(map[string]toolRecord, len(r.tools))
	for name, tool := range r.tools {
		tools[name] = toolRecord{tool.counts, tool.durations.clone()}
	}
	r.mu.Unlock()

	stats.Tools = make(map[string]ToolStats, len(tools))
	for name, tool := range tools {
		stats.Tools[name] = tool.summary()
	}
	return stats
}
