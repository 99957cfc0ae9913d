package mcp_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/internal/collect"
	"github.com/belay-mcp/belay/mcp"
)

func TestClientCachesWhatTheServerAllows(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		var reads atomic.Int32
		s := echoServer(subscribable(mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 60_000 }}))
		s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "file:///{x}"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: fmt.Sprint(reads.Add(1))}}}, nil
		})
		cs := l.connect(t, s, listeningTo(new(collect.List[string])))
		must(t, cs.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}))
		var got []string
		read := func(name string) {
			res, err := cs.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///" + name})
			must(t, err)
			got = append(got, res.Contents[0].Text)
			res.Contents[0].Text = "changed by the caller"
		}
		read("a")
		read("b")
		read("a")
		must(t, s.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
		settle()
		read("a")
		read("b")
		time.Sleep(time.Minute)
		read("b")
		if l.version == revisionModern {
			wantEqual(t, got, []string{"1", "2", "1", "3", "2", "4"})
		} else {
			wantEqual(t, got, []string{"1", "2", "3", "4", "5", "6"})
		}

		wantEqual(t, toolNames(t, cs), []string{"echo"})
		addTextTool(s, "new", nil)
		settle()
		wantEqual(t, toolNames(t, cs), []string{"echo", "new"})
	})
}
