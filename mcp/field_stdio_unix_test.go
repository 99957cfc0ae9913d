//go:build unix

package mcp_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// ftShell runs the field server from a script, which knows it as $0.
func ftShell(ctx context.Context, t *testing.T, script string) *exec.Cmd {
	child := ftChild(t, "field-server")
	cmd := exec.CommandContext(ctx, "sh", "-c", script, child.Path)
	cmd.Env = child.Env
	return cmd
}

func TestFieldCloseEndsGrandchildren(t *testing.T) {
	r, w, err := os.Pipe() // It ends when every process that inherited it has.
	ftOK(t, err)
	defer r.Close()
	cmd := ftShell(context.Background(), t, `sleep 60 & "$0"`)
	cmd.ExtraFiles = []*os.File{w}
	cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.CommandTransport{Command: cmd, TerminateDuration: 200 * time.Millisecond}, "")
	ftOK(t, w.Close())
	cs.Close()
	ftOK(t, r.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err = io.ReadAll(r)
	ftOK(t, err)
}

func TestFieldCloseOfAKilledChildSaysSo(t *testing.T) {
	cmd := ftShell(context.Background(), t, `trap "" TERM; "$0"; sleep 60`)
	cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.CommandTransport{Command: cmd, TerminateDuration: 50 * time.Millisecond}, "")
	err := cs.Close()
	ftFails(t, err)
	ftEqual(t, err.Error(), "signal: killed")
}

func TestFieldCommandKeepsWhatTheProgramSet(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stderr, cancelled := new(ftBuffer), make(chan struct{})
	cmd := ftShell(ctx, t, `echo "$GREETING" >&2; exec "$0"`)
	cmd.Env = append(cmd.Env, "GREETING=hello")
	cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = stderr, 7*time.Second, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		close(cancelled)
		return cmd.Process.Kill()
	}
	cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.CommandTransport{Command: cmd}, "")
	ftOK(t, cs.Ping(ctx, nil))
	cancel()
	<-cancelled
	ftFails(t, cs.Close(), "signal: killed")
	ftEqual(t, stderr.String(), "hello\n")
	ftEqual(t, cmd.WaitDelay, 7*time.Second)
}
