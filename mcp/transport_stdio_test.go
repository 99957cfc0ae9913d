package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func init() {
	children["chatty"] = func() {
		fmt.Println("Server v1 starting...\n[info] ready\n{\"level\":\"info\",\"msg\":\"listening\"}\n[1,2]\n42")
		s := echoServer(subscribable(mcp.ServerOptions{}))
		s.AddResource(&mcp.Resource{URI: "file:///a"}, fixedResource)
		addTextTool(s, "pid", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return fmt.Sprint(os.Getpid()), errors.Join(
				req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "asked"}),
				s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
		})
		addTextTool(s, "exit", func(context.Context, *mcp.CallToolRequest) (string, error) {
			die()
			return "", nil
		})
		if err := s.Run(context.Background(), new(mcp.StdioTransport)); err != nil {
			die()
		}
	}
	children["dies"] = die
	children["dies-of-discover"] = func() {
		answerCalls(os.Stdin, os.Stdout, func(req *jsonrpc.Request) string {
			if req.Method != "initialize" || os.Getenv("KEPT") != "yes" {
				die()
			}
			return resultLine(req.ID, legacyWelcome)
		})
	}
}

func die() {
	fmt.Fprintln(os.Stderr, "fatal: no database")
	os.Exit(3)
}

func TestUntidyLinesReadAsCleanOnes(t *testing.T) {
	hello, call := initializeLine(revisionLegacy), callLine(1, "echo", `{"a":1}`)
	for name, input := range map[string]string{
		"CRLF":             hello + "\r\n" + call + "\r\n",
		"blank lines":      "\n" + hello + "\n\r\n \t\n" + call + "\n\n",
		"byte-order mark":  "\ufeff" + hello + "\n" + call + "\n",
		"no final newline": hello + "\n" + call,
	} {
		runInBubble(t, name, func(t *testing.T) {
			wantEqual(t, outputFor(t, echoServer(nil), input), outputFor(t, echoServer(nil), hello+"\n"+call+"\n"))
		})
	}
}

func TestLineThatIsNotJSONFailsAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		out := outputFor(t, echoServer(nil), "hello?\n"+pingLine+"\n")
		wantContains(t, out, `"code":-32700`, `"id":1,"result":{}`)
		wantEqual(t, strings.Count(out, "\n"), 2)
	})
}

func TestChildsBannerIsSkippedAndLogged(t *testing.T) {
	logger, log := textLogger()
	c := mcp.NewClient(testImpl, &mcp.ClientOptions{Logger: logger})
	cs := connect(t, c, &mcp.CommandTransport{Command: childCommand(t, "chatty")}, revisionModern)
	wantEqual(t, textOf(callTool(t, cs, "echo", `{}`)), "{}")
	must(t, cs.Close())
	wantContains(t, log.String(), "Server v1 starting", "[info] ready", "listening")
}

func TestJSONLogLineIsNotAResponse(t *testing.T) {
	for _, members := range []string{`"level":"info"`, `"method":"GET"`, `"level":NaN`} {
		runInBubble(t, members, func(t *testing.T) {
			cs := connect(t, mcp.NewClient(testImpl, nil), scriptedServer(func(req *jsonrpc.Request) string {
				return `{"id":` + req.ID.String() + "," + members + "}\n" + resultLine(req.ID, legacyWelcome)
			}), revisionLegacy)
			must(t, cs.Ping(t.Context(), nil))
		})
	}
}

func TestBotchedResponseIsNotALogLine(t *testing.T) {
	for _, members := range []string{`"jsonrpc":"2.0"`, `"result":{}`, `"error":"no"`, `"jsonrpc":"2.0","result":undefined`} {
		runInBubble(t, members, func(t *testing.T) {
			_, err := mcp.NewClient(testImpl, nil).Connect(t.Context(), scriptedServer(func(req *jsonrpc.Request) string {
				return `{"id":` + req.ID.String() + "," + members + "}"
			}), &mcp.ClientSessionOptions{ProtocolVersion: revisionLegacy})
			wantFailure(t, err, "unreadable response")
		})
	}
}

func TestChildsExitIsExplained(t *testing.T) {
	for _, version := range []string{revisionModern, revisionLegacy} {
		t.Run("in the handshake of "+version, func(t *testing.T) {
			transport := &mcp.CommandTransport{Command: childCommand(t, "dies")}
			_, err := mcp.NewClient(testImpl, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			wantFailure(t, err, "exit status 3", "fatal: no database")
		})
		t.Run("in a call of "+version, func(t *testing.T) {
			cs := connect(t, mcp.NewClient(testImpl, nil), &mcp.CommandTransport{Command: childCommand(t, "chatty")}, version)
			wantFailure(t, tryTool(t.Context(), cs, "exit"), "exit status 3", "fatal: no database")
		})
	}
}

func TestCommandRunsOnceAtATime(t *testing.T) {
	c, transport := mcp.NewClient(testImpl, nil), &mcp.CommandTransport{Command: childCommand(t, "chatty")}
	first := connect(t, c, transport, "")
	wantFailure(t, errorOf(c.Connect(t.Context(), transport, nil)), "already running")
	pid := textOf(callTool(t, first, "pid", "{}"))
	must(t, first.Close())
	wantEqual(t, textOf(callTool(t, connect(t, c, transport, ""), "pid", "{}")) != pid, true)
}
