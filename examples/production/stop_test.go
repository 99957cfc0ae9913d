package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// listening makes a client keep a stream open in every revision.
func listening() *mcp.ClientOptions {
	return &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}}
}

func TestStopIsBounded(t *testing.T) {
	const grace = 10 * time.Second
	tests := []struct {
		name            string
		call, stopTakes time.Duration
		interrupted     bool
	}{
		{"only streams are open", 0, refusalTime, false},
		{"a call ends within the grace", 3 * time.Second, 3 * time.Second, false},
		{"a call does not", 50 * time.Second, grace, true},
	}
	inBothEras(t, func(t *testing.T, version string) {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					svc, site := serve(t, config{}, nil)
					cs := connect(t, site.Client(), scopeReports, version, listening())
					ended := make(chan error, 1)
					go func() { ended <- buildReport(t.Context(), cs, "last", test.call) }()
					synctest.Wait()

					began := time.Now()
					must(t, svc.stop(site.Config, grace))
					// http.Server.Shutdown polls, at first every millisecond.
					if took := time.Since(began); took < test.stopTakes || took > test.stopTakes+10*time.Millisecond {
						t.Errorf("the stop took %v, want %v", took, test.stopTakes)
					}
					err := <-ended
					if _, answered := errors.AsType[toolError](err); answered != test.interrupted || !answered && err != nil {
						t.Errorf("the call gave %v", err)
					}
				})
			})
		}
	})
}
