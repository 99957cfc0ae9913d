package mcp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// connectToPager connects to a server whose lists of tools have the given next cursor,
// except for the page that the empty cursor leads to.
func connectToPager(t *testing.T, version, next string, opts *mcp.ClientOptions) *mcp.ClientSession {
	return connect(t, mcp.NewClient(testImpl, opts), scriptedServer(func(req *jsonrpc.Request) string {
		switch {
		case req.Method == "initialize":
			return resultLine(req.ID, legacyWelcome)
		case req.Method == "server/discover":
			return resultLine(req.ID, `{"supportedVersions":["2026-07-28"],"capabilities":{}}`)
		case strings.Contains(string(req.Params), `"cursor":""`):
			return resultLine(req.ID, `{"tools":[{"name":"second"}]}`)
		}
		return resultLine(req.ID, `{"tools":[{"name":"first"}],"nextCursor":`+next+`}`)
	}), version)
}

func TestNullAndEmptyCursors(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		wantEqual(t, toolNames(t, connectToPager(t, revisionLegacy, `null`, nil)), []string{"first"})
		wantEqual(t, toolNames(t, connectToPager(t, revisionLegacy, `""`, nil)), []string{"first"})
		wantEqual(t, toolNames(t, connectToPager(t, revisionModern, `null`, nil)), []string{"first"})
		wantEqual(t, toolNames(t, connectToPager(t, revisionModern, `""`, nil)), []string{"first", "second"})
	})
}

func TestEndlessListIsGivenUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cs := connectToPager(t, revisionLegacy, `"again"`, &mcp.ClientOptions{Limits: mcp.Limits{MaxListPages: 3}})
		var errs []error
		for _, err := range cs.Tools(context.Background(), nil) {
			errs = append(errs, err)
		}
		wantEqual(t, len(errs), 4)
		wantErrorIs(t, errs[3], mcp.ErrLimitExceeded)
		wantFailure(t, errs[3], "MaxListPages")
	})
}
