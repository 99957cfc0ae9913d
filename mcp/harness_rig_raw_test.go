package mcp_test

import (
	"context"
	"io"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
)

func workLine(id int, text string) string { return callLine(id, "work", `{"text":"`+text+`"}`) }

// runOnLines has the server read lines, each once the last has had its effect, and
// then the end of its input. It returns the output, and how long Run took.
func (r *rig) runOnLines(lines ...string) (string, time.Duration) {
	r.Helper()
	if r.server == nil {
		r.build()
	}
	r.Cleanup(r.stop)
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	go func() {
		defer input.Close()
		for _, line := range lines {
			if _, err := io.WriteString(input, line+"\n"); err != nil {
				r.Errorf("writing to the server: %v", err)
			}
			synctest.Wait()
		}
	}()
	printed, start := make(chan []byte), time.Now()
	go func() {
		text, _ := io.ReadAll(output) // A pipe only ever ends.
		printed <- text
	}()
	if err := r.server.Run(context.Background(), r.wrap(&mcp.IOTransport{Reader: stdin, Writer: stdout})); err != nil {
		r.Errorf("Run: %v", err)
	}
	return string(<-printed), time.Since(start)
}

// openByHand serves the route, and makes a legacy handshake in the client's place.
func (r *rig) openByHand() *rawClient {
	r.build()
	r.Cleanup(r.stop)
	r.web = memnet.NewServer(r.tapHTTP(r.httpHandler()))
	return rawClient{t: r.T, web: r.web}.open(r.version)
}

// byHand returns a second client of the rig's session, which bypasses its network.
func (r *rig) byHand() *rawClient { return &rawClient{t: r.T, web: r.web, session: r.cs.ID()} }
