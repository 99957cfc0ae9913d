package mcp_test

import (
	"context"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestChangesToRootsReachALegacyServer(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var lists journal[[]*mcp.Root]
		s := echoServer(&mcp.ServerOptions{RootsListChangedHandler: func(ctx context.Context, req *mcp.RootsListChangedRequest) {
			if res, err := req.Session.ListRoots(ctx, nil); err != nil {
				t.Error(err)
			} else {
				lists.add(res.Roots)
			}
		}})
		c := mcp.NewClient(testImpl, nil)
		connect(t, c, legacyHTTP.transport(t, s), revisionLegacy)
		c.AddRoots(&mcp.Root{URI: "file:///b"}, &mcp.Root{URI: "file:///a"})
		settle()
		c.RemoveRoots("file:///absent")
		c.RemoveRoots("file:///a")
		settle()
		wantJSON(t, lists.all(), `[[{"uri":"file:///a"},{"uri":"file:///b"}],[{"uri":"file:///b"}]]`)
	})
}
