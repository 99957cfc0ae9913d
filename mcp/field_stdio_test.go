package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func init() {
	children["field-server"] = func() {
		fmt.Println("Server v1 starting...\n[info] ready\n{\"level\":\"info\",\"msg\":\"listening\"}\n[1,2]\n42")
		s := ftServer(ftSubscribable(mcp.ServerOptions{}))
		s.AddResource(&mcp.Resource{URI: "file:///a"}, ftRead)
		ftTool(s, "pid", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return fmt.Sprint(os.Getpid()), errors.Join(
				req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "asked"}),
				s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"}))
		})
		ftTool(s, "exit", func(context.Context, *mcp.CallToolRequest) (string, error) {
			ftDie()
			return "", nil
		})
		if err := s.Run(context.Background(), new(mcp.StdioTransport)); err != nil {
			ftDie()
		}
	}
	children["field-dies"] = ftDie
	children["field-dies-of-discover"] = func() {
		ftPlay(os.Stdin, os.Stdout, func(req *jsonrpc.Request) string {
			if req.Method != "initialize" || os.Getenv("KEPT") != "yes" {
				ftDie()
			}
			return ftAnswer(req.ID, ftWelcome)
		})
	}
}

func ftDie() {
	fmt.Fprintln(os.Stderr, "fatal: no database")
	os.Exit(3)
}

func ftChild(t *testing.T, name string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	ftOK(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), childEnv+"="+name, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestFieldUntidyLinesReadAsCleanOnes(t *testing.T) {
	hello, call := ftHello(ftLegacy), ftCallText(1, "echo", `{"a":1}`)
	for name, input := range map[string]string{
		"CRLF":             hello + "\r\n" + call + "\r\n",
		"blank lines":      "\n" + hello + "\n\r\n \t\n" + call + "\n\n",
		"byte-order mark":  "\ufeff" + hello + "\n" + call + "\n",
		"no final newline": hello + "\n" + call,
	} {
		ftRun(t, name, func(t *testing.T) {
			ftEqual(t, ftPipe(t, ftServer(nil), input), ftPipe(t, ftServer(nil), hello+"\n"+call+"\n"))
		})
	}
}

func TestFieldLineThatIsNotJSONFailsAlone(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		out := ftPipe(t, ftServer(nil), "hello?\n"+ftPing+"\n")
		ftContains(t, out, `"code":-32700`, `"id":1,"result":{}`)
		ftEqual(t, strings.Count(out, "\n"), 2)
	})
}

func TestFieldChildsBannerIsSkippedAndLogged(t *testing.T) {
	log := new(ftBuffer)
	c := mcp.NewClient(ftImpl, &mcp.ClientOptions{Logger: slog.New(slog.NewTextHandler(log, nil))})
	cs := ftConnect(t, c, &mcp.CommandTransport{Command: ftChild(t, "field-server")}, ftModern)
	ftEqual(t, ftText(ftCall(t, cs, "echo", `{}`)), "{}")
	ftOK(t, cs.Close())
	ftContains(t, log.String(), "Server v1 starting", "[info] ready", "listening")
}

func TestFieldJSONLogLineIsNotAResponse(t *testing.T) {
	for _, members := range []string{`"level":"info"`, `"method":"GET"`, `"level":NaN`} {
		ftRun(t, members, func(t *testing.T) {
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), ftScripted(func(req *jsonrpc.Request) string {
				return `{"id":` + req.ID.String() + "," + members + "}\n" + ftAnswer(req.ID, ftWelcome)
			}), ftLegacy)
			ftOK(t, cs.Ping(t.Context(), nil))
		})
	}
}

func TestFieldBotchedResponseIsNotALogLine(t *testing.T) {
	for _, members := range []string{`"jsonrpc":"2.0"`, `"result":{}`, `"error":"no"`, `"jsonrpc":"2.0","result":undefined`} {
		ftRun(t, members, func(t *testing.T) {
			_, err := mcp.NewClient(ftImpl, nil).Connect(t.Context(), ftScripted(func(req *jsonrpc.Request) string {
				return `{"id":` + req.ID.String() + "," + members + "}"
			}), &mcp.ClientSessionOptions{ProtocolVersion: ftLegacy})
			ftFails(t, err, "unreadable response")
		})
	}
}

func TestFieldChildsExitIsExplained(t *testing.T) {
	for _, version := range []string{ftModern, ftLegacy} {
		t.Run("in the handshake of "+version, func(t *testing.T) {
			transport := &mcp.CommandTransport{Command: ftChild(t, "field-dies")}
			_, err := mcp.NewClient(ftImpl, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			ftFails(t, err, "exit status 3", "fatal: no database")
		})
		t.Run("in a call of "+version, func(t *testing.T) {
			cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.CommandTransport{Command: ftChild(t, "field-server")}, version)
			ftFails(t, ftTry(t.Context(), cs, "exit"), "exit status 3", "fatal: no database")
		})
	}
}

func TestFieldOldServerGetsInitialize(t *testing.T) {
	for _, test := range []struct {
		name, discover string
		after          time.Duration
	}{
		{"method not found", `"error":{"code":-32601,"message":"no"}`, 0},
		{"not initialized", `"error":{"code":-32002,"message":"no"}`, 0},
		{"error without a code", `"error":{"message":"no"}`, 0},
		{"empty result", `"result":{}`, 0},
		{"silence", "", 2 * time.Second},
	} {
		ftRun(t, test.name, func(t *testing.T) {
			start := time.Now()
			cs := ftConnect(t, mcp.NewClient(ftImpl, &mcp.ClientOptions{DiscoverTimeout: 2 * time.Second}), ftScripted(func(req *jsonrpc.Request) string {
				if req.Method == "initialize" {
					return ftAnswer(req.ID, ftWelcome)
				} else if test.discover == "" {
					return ""
				}
				return `{"jsonrpc":"2.0","id":` + req.ID.String() + "," + test.discover + "}"
			}), "")
			ftEqual(t, cs.InitializeResult().ProtocolVersion, ftLegacy)
			ftEqual(t, time.Since(start), test.after)
		})
	}
	t.Run("exit", func(t *testing.T) {
		cmd := ftChild(t, "field-dies-of-discover")
		cmd.Env = append(cmd.Env, "KEPT=yes")
		cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.CommandTransport{Command: cmd}, "")
		ftEqual(t, cs.InitializeResult().ProtocolVersion, ftLegacy)
	})
}

func TestFieldModernErrorIsNoReasonToFallBack(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		var methods ftList[string]
		_, err := mcp.NewClient(ftImpl, nil).Connect(t.Context(), ftScripted(func(req *jsonrpc.Request) string {
			methods.add(req.Method)
			return `{"jsonrpc":"2.0","id":` + req.ID.String() + `,"error":{"code":-32022,"message":"no","data":{"supported":["2030-01-01"],"requested":"2026-07-28"}}}`
		}), nil)
		ftCode(t, err, mcp.CodeUnsupportedProtocolVersion)
		ftEqual(t, methods.all(), []string{"server/discover"})
	})
}
