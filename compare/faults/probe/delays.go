package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// connectToTrouble is one trial, since a race decides whether silence alone shows the fault.
func connectToTrouble() (bool, string) {
	inSilence, silence := connectToSilence()
	inStall, stall := connectToStall()
	return inSilence || inStall, "silent server: " + silence + "; stalled handshake: " + stall
}

// connectToSilence connects to a server that accepts requests and answers none. It
// does so many times, since an SDK may be late only when it loses a race.
func connectToSilence() (bool, string) {
	const attempts = 100
	var overshot atomic.Int64
	var connecting sync.WaitGroup
	for range attempts {
		connecting.Go(func() {
			if late, _ := connectWithDeadline(http.HandlerFunc(stall)); late {
				overshot.Add(1)
			}
		})
	}
	connecting.Wait()
	return overshot.Load() > 0, fmt.Sprintf("%d of %d attempts were more than %v late", overshot.Load(), attempts, tolerance)
}

// connectToStall connects to a server that falls silent once it has given out a session.
func connectToStall() (bool, string) {
	healthy := handlerFor(mcp.NewServer(impl, nil))
	return connectWithDeadline(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Mcp-Session-Id") == "" {
			healthy.ServeHTTP(w, req)
		} else {
			stall(w, req)
		}
	}))
}

func stall(_ http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body) // only then does net/http notice a hang-up
	<-req.Context().Done()
}

func connectWithDeadline(server http.Handler) (bool, string) {
	const deadline = time.Second
	transport := &mcp.StreamableClientTransport{Endpoint: serve(server)}
	late, evidence := timed(deadline, func() {
		ctx, cancel := context.WithTimeout(background, deadline)
		defer cancel()
		if _, err := mcp.NewClient(impl, nil).Connect(ctx, transport, nil); err == nil || ctx.Err() == nil {
			log.Panicf("Connect did not wait for its deadline: %v", err)
		}
	})
	return late, "with a deadline of " + deadline.String() + ", " + evidence
}

// pinging returns a server whose pings time out after half of their interval.
func pinging() *mcp.Server { return mcp.NewServer(impl, &mcp.ServerOptions{KeepAlive: 6 * tolerance}) }

func awaitPing(received <-chan string) {
	for !strings.Contains(await("a ping", received), `"ping"`) {
	}
}

// deleteDuringPing is a client that leaves in place of answering a ping.
func deleteDuringPing() (bool, string) {
	peer := dialHTTP(pinging())
	stream := peer.open(http.MethodGet, "")
	defer stream.Close()
	awaitPing(lines(stream))
	return timed(0, func() { peer.send(http.MethodDelete, "") })
}

// closeDuringPing closes a server's session while its ping is unanswered.
func closeDuringPing() (bool, string) {
	peer := dialStdio(pinging())
	peer.shakeHands()
	awaitPing(peer.received)
	return timed(0, func() { check(peer.session.Close()) })
}
