package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestModernRequestWithBadMetaIsRefused(t *testing.T) {
	const version, capabilities = `"` + mcp.MetaKeyProtocolVersion + `":"2026-07-28"`, `"` + mcp.MetaKeyClientCapabilities + `":{}`
	inBubble(t, func(t *testing.T) {
		raw := newRawClient(t, echoServer(nil), modernHTTP.http)
		for key, meta := range map[string]string{
			mcp.MetaKeyProtocolVersion:    capabilities,
			mcp.MetaKeyClientCapabilities: version,
			mcp.MetaKeyClientInfo:         version + "," + capabilities + `,"` + mcp.MetaKeyClientInfo + `":"me"`,
			mcp.MetaKeyLogLevel:           version + "," + capabilities + `,"` + mcp.MetaKeyLogLevel + `":"loud"`,
		} {
			reply := raw.post(callLine(1, "echo", `{},"_meta":{`+meta+`}`), modernCallHeaders("echo")...)
			raw.want(http.StatusBadRequest, reply, "-32602", key)
		}
	})
}

func TestMessageMustHaveTheFormOfItsMethod(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		logger, log := textLogger()
		out := outputFor(t, echoServer(&mcp.ServerOptions{Logger: logger}), strings.Join([]string{
			initializeLine(revisionLegacy),
			`{"jsonrpc":"2.0","id":1,"method":"notifications/initialized"}`,
			`{"jsonrpc":"2.0","id":2,"method":"tools/call"}`,
			`{"jsonrpc":"2.0","method":"tools/list"}`,
		}, "\n"))
		wantContains(t, out, `"id":1,"error":{"code":-32600`, `"id":2,"error":{"code":-32600`)
		wantEqual(t, strings.Count(out, "\n"), 3)
		wantContains(t, log.String(), "missing id", "tools/list")
	})
}

func TestHandlersErrorKeepsItsCodeAndOnlyValidData(t *testing.T) {
	for _, test := range []struct {
		err  error
		want string
	}{
		{&jsonrpc.Error{Code: 7, Message: "no", Data: json.RawMessage(`[1]`)}, `{"code":7,"message":"no","data":[1]}`},
		{fmt.Errorf("asking: %w", &jsonrpc.Error{Code: 7, Message: "no"}), `{"code":7,"message":"asking: no"}`},
		{&jsonrpc.Error{Code: 7, Message: "no", Data: json.RawMessage(`[`)}, `{"code":-32603,"message":"no (with data that is not JSON)"}`},
	} {
		inBubble(t, func(t *testing.T) {
			s := echoServer(nil)
			addTextTool(s, "fail", func(context.Context, *mcp.CallToolRequest) (string, error) { return "", test.err })
			got, _ := errors.AsType[*jsonrpc.Error](tryTool(t.Context(), modernPipe.connect(t, s, nil), "fail"))
			wantJSON(t, got, test.want)
		})
	}
}

func TestRequestWithoutMetaInheritsNothingFromAModernOne(t *testing.T) {
	runInBubble(t, "after a modern request", func(t *testing.T) {
		near, far := mcp.NewInMemoryTransports()
		ss, err := echoServer(nil).Connect(t.Context(), far, nil)
		must(t, err)
		defer ss.Close()
		conn, err := near.Connect(t.Context())
		must(t, err)
		defer conn.Close()
		ask := func(line string) error {
			msg, err := jsonrpc.DecodeMessage([]byte(line))
			must(t, err)
			must(t, conn.Write(t.Context(), msg))
			msg, err = conn.Read(t.Context())
			must(t, err)
			return msg.(*jsonrpc.Response).Error
		}
		must(t, ask(modernCallLine("echo", "{}")))
		wantCode(t, ask(callLine(2, "echo", "{}")), jsonrpc.CodeInvalidParams)
		must(t, ask(initializeLine(revisionLegacy)))
		must(t, ask(callLine(3, "echo", "{}")))
	})
	runInBubble(t, "on a server that is only modern", func(t *testing.T) {
		s := echoServer(&mcp.ServerOptions{SupportedProtocolVersions: []string{revisionModern}})
		wantContains(t, outputFor(t, s, callLine(1, "echo", "{}")), "-32602", mcp.MetaKeyProtocolVersion)
	})
}
