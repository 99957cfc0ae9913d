package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestModernRequestsShareNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := interviewServer(1)
		addTextTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return "", errors.Join(
				req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: req.Params.Arguments}),
				req.Session.Log(context.Background(), &mcp.LoggingMessageParams{Level: "error", Data: "of no request"}))
		})
		rich := strings.NewReplacer(`Capabilities":{}`, `Capabilities":{"elicitation":{}},"io.modelcontextprotocol/logLevel":"debug"`).Replace(modernMeta)
		out := outputFor(t, s, strings.Join([]string{
			callLine(1, "talk", `{"n":1},`+rich), callLine(2, "talk", `{"n":2},`+modernMeta),
			callLine(3, "interview", `{},`+rich), callLine(4, "interview", `{},`+modernMeta),
		}, "\n"))
		wantEqual(t, strings.Count(out, "notifications/message"), 1)
		wantEqual(t, strings.Count(out, "input_required"), 1)
		wantContains(t, out, `{"n":1}`, "does not support elicitation")
	})
}

func TestBatchesWhereTheRevisionHasThem(t *testing.T) {
	batch := "[" + callLine(1, "echo", "{}") + `,{"jsonrpc":"2.0","method":"example/note"},` + callLine(`"b"`, "unknown", "{}") + "]"
	for _, version := range mcp.SupportedProtocolVersions()[1:] {
		allowed := version <= revisionMarch
		runInBubble(t, version+" pipe", func(t *testing.T) {
			_, out, _ := strings.Cut(outputFor(t, echoServer(nil), initializeLine(version)+"\n"+batch+"\n"), "\n")
			if !allowed {
				wantContains(t, out, "-32600")
				return
			}
			wantEqual(t, len(decodeJSON(t, []byte(out)).([]any)), 2)
			wantContains(t, out, `"id":1,"result"`, `"id":"b","error"`)
		})
		for _, asJSON := range []bool{false, true} {
			runInBubble(t, fmt.Sprint(version, " HTTP ", asJSON), func(t *testing.T) {
				raw := newRawClient(t, echoServer(nil), &mcp.StreamableHTTPOptions{JSONResponse: asJSON}).open(version)
				if !allowed {
					raw.want(http.StatusBadRequest, raw.post(batch), "-32600")
					return
				}
				raw.want(http.StatusOK, raw.post(batch), `"id":1,"result"`, `"id":"b","error"`)
				raw.want(http.StatusAccepted, raw.post(`[{"jsonrpc":"2.0","method":"example/note"}]`))
				raw.want(http.StatusBadRequest, raw.post(`[]`), "-32600")
				if reply := raw.post("[" + pingLine + "]"); asJSON {
					wantEqual(t, len(decodeJSON(t, []byte(reply.body)).([]any)), 1)
				}
			})
		}
	}
}

func TestStatelessHandlerServesOnlyTheSupportedRevisions(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		raw := newRawClient(t, echoServer(&mcp.ServerOptions{SupportedProtocolVersions: []string{revisionModern}}), modernHTTP.http)
		for _, version := range []string{"", revisionLegacy} {
			raw.want(http.StatusBadRequest, raw.post(callLine(1, "echo", "{}"), "Mcp-Protocol-Version", version))
		}
	})
}
