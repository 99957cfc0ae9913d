package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-mcp/belay/auth"
	"github.com/belay-mcp/belay/internal/cli/console"
	"github.com/belay-mcp/belay/internal/hostconfig"
	"github.com/belay-mcp/belay/mcp"
)

// connectTimeout bounds a handshake when there is no --timeout.
const connectTimeout = time.Minute

// withSession connects to t, calls use, and closes the session.
func (a *app) withSession(ctx context.Context, t *target, use func(*mcp.ClientSession) error) error {
	login, err := a.storedLogin(t)
	if err != nil {
		return err
	}
	client, err := a.newClient()
	if err != nil {
		return err
	}
	connecting := ctx
	if a.timeout == 0 && (login == nil || !a.Interactive()) { // A login takes the user's time.
		var cancel context.CancelFunc
		connecting, cancel = context.WithTimeout(ctx, connectTimeout)
		defer cancel()
	}
	session, err := a.connect(connecting, client, t, login)
	if err != nil && connecting.Err() != nil {
		return failf(exitTimeout, "%s did not answer within %v; --timeout sets another limit", t.Name, connectTimeout)
	} else if err != nil {
		return err
	}
	return a.closeAfter(session, use(session))
}

// closeAfter closes a session whose work ended with err, and returns err. How a server
// leaves does not change what it answered.
func (a *app) closeAfter(session *mcp.ClientSession, err error) error {
	if closing := session.Close(); closing != nil && err == nil {
		a.notef("%s", console.Dim("closing the session: "+closing.Error()))
	}
	return err
}

// connect opens a session, and sets t.Transport if that was not known.
func (a *app) connect(ctx context.Context, client *mcp.Client, t *target, login auth.OAuthHandler) (*mcp.ClientSession, error) {
	options := &mcp.ClientSessionOptions{ProtocolVersion: a.revision}
	session, err := client.Connect(ctx, a.transportTo(t, login), options)
	switch {
	case t.Transport != "":
	case err == nil:
		t.Transport = hostconfig.HTTP
	case hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed):
		older := *t
		older.Transport = hostconfig.SSE
		var second error
		if session, second = client.Connect(ctx, a.transportTo(&older, login), options); second == nil {
			t.Transport, err = hostconfig.SSE, nil
		} else if codeOf(second) == exitAuth {
			err = second
		}
	}
	if err != nil {
		if err = fmt.Errorf("connecting to %s: %w", t.Name, err); codeOf(err) == exitAuth {
			return nil, err
		}
		return nil, withCode(exitConnection, err)
	}
	if got := session.InitializeResult().ProtocolVersion; a.revision != "" && got != a.revision {
		return nil, a.closeAfter(session, failf(exitConnection, "%s answered in revision %s, not %s", t.Name, got, a.revision))
	}
	return session, nil
}

func (a *app) newClient() (*mcp.Client, error) {
	capabilities := &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{
		Form: new(mcp.FormElicitationCapabilities), URL: new(mcp.URLElicitationCapabilities),
	}}
	if len(a.roots) > 0 {
		capabilities.RootsV2 = new(mcp.RootCapabilities)
	}
	client := mcp.NewClient(identity(), &mcp.ClientOptions{
		Logger:                a.logger(),
		Capabilities:          capabilities,
		ElicitationHandler:    a.newAsker().ask,
		LoggingMessageHandler: a.showLog,
		GracePeriod:           time.Second,
	})
	for _, dir := range a.roots {
		path, err := filepath.Abs(dir)
		if err != nil {
			return nil, withCode(exitLocal, err)
		}
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		client.AddRoots(&mcp.Root{Name: filepath.Base(path), URI: uri.String()})
	}
	return client, nil
}

func (a *app) showLog(_ context.Context, req *mcp.LoggingMessageRequest) {
	text, ok := req.Params.Data.(string)
	if !ok {
		text = compact(req.Params.Data)
	}
	a.notef("%s %s", console.Dim("["+string(req.Params.Level)+"]"), text)
}

// showProgress returns a context under which calls show their progress.
func (a *app) showProgress(ctx context.Context) context.Context {
	if a.quiet {
		return ctx
	}
	return mcp.WithProgress(ctx, func(p *mcp.ProgressNotificationParams) {
		if p.Total > 0 {
			a.Status(fmt.Sprintf("%.0f%% %s", 100*p.Progress/p.Total, p.Message))
		} else {
			a.Status(fmt.Sprintf("%v %s", p.Progress, p.Message))
		}
	})
}

// compact returns, for display, a value that was decoded from JSON.
func compact(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		return fmt.Sprint(v)
	}
	return string(text)
}
