package main

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"strings"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func lateOverHTTP() (bool, string) {
	return lateResult(func(server *mcp.Server) mcp.Transport {
		return &mcp.StreamableClientTransport{Endpoint: serve(handlerFor(server))}
	})
}

func lateOverStdio() (bool, string) {
	return lateResult(func(server *mcp.Server) mcp.Transport {
		_, clientEnd := serveStdio(server)
		return clientEnd
	})
}

// lateResult has a tool finish after its caller has given up. Both sides have a
// Logger, and anything that either then logs, at any level, counts as a trace.
func lateResult(reach func(*mcp.Server) mcp.Transport) (bool, string) {
	logged, logWriter := io.Pipe()
	records := lines(logged)
	logger := slog.New(slog.NewTextHandler(logWriter, &slog.HandlerOptions{Level: slog.LevelDebug}))
	server := mcp.NewServer(impl, &mcp.ServerOptions{Logger: logger})
	ctx, giveUp := context.WithCancel(background)
	defer giveUp()
	finish := make(chan struct{})
	addTool(server, "slow", func(context.Context) {
		giveUp()
		<-finish
	})
	session := must(mcp.NewClient(impl, &mcp.ClientOptions{Logger: logger}).Connect(background, reach(server), nil))
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "slow"}); !errors.Is(err, context.Canceled) {
		log.Panicf("the abandoned call returned %v", err)
	}
	time.Sleep(tolerance) // for the server to learn of it
	for len(records) > 0 {
		<-records
	}
	close(finish)
	if record, ok := within(tolerance, records); ok {
		return false, "logged " + record
	}
	return true, "logged nothing"
}

func cancelLegacy() (bool, string) { return cancelledRequest((*stdioPeer).shakeHands, `{}`) }

func cancelModern() (bool, string) {
	return cancelledRequest(func(*stdioPeer) {}, `{"io.modelcontextprotocol/protocolVersion":"`+modern+`","io.modelcontextprotocol/clientCapabilities":{}}`)
}

// cancelledRequest cancels a call whose handler is running, and listens for a response.
func cancelledRequest(begin func(*stdioPeer), meta string) (bool, string) {
	server := mcp.NewServer(impl, &mcp.ServerOptions{Logger: slog.New(slog.DiscardHandler)})
	started, cancelled := make(chan struct{}), make(chan struct{})
	addTool(server, "wait", func(ctx context.Context) {
		close(started)
		<-ctx.Done()
		close(cancelled)
	})
	peer := dialStdio(server)
	begin(peer)
	peer.send(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"wait","_meta":` + meta + `}}`)
	await("the handler", started)
	peer.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	await("the end of the handler's context", cancelled)
	for {
		line, ok := within(tolerance, peer.received)
		if !ok {
			return false, "sent no response"
		}
		if strings.Contains(line, `"id":2`) {
			return true, "sent " + line
		}
	}
}
