//go:build unix

package tasks_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/store/boltstore"
	"github.com/belay-mcp/belay/tasks"
)

const victimDir = "BELAY_TEST_VICTIM_DIR"

type numbered struct {
	N int64 `json:"n"`
	// StallIn names a process in which the task never ends.
	StallIn int `json:"stallIn"`
}

// serveUntilKilled is the server process of TestKilledOnBolt. It notes each run of a
// handler in a file, and ends with its input if nobody kills it.
func serveUntilKilled(t *testing.T, dir string) {
	runs := get(os.OpenFile(filepath.Join(dir, "runs"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))(t)
	server := mcp.NewServer(&mcp.Implementation{Name: "victim"}, nil)
	runner := tasks.NewServer(server, &tasks.ServerOptions{
		Store: get(boltstore.Open(filepath.Join(dir, "tasks.db")))(t), Lease: 400 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	for name, repeatable := range map[string]bool{"once": false, "again": true} {
		mcp.AddTool(server, runner.Tool(&mcp.Tool{Name: name}, &tasks.ToolOptions{Repeatable: repeatable}),
			func(ctx context.Context, _ *mcp.CallToolRequest, in numbered) (*mcp.CallToolResult, any, error) {
				if _, err := fmt.Fprintln(runs, in.N); err != nil {
					return nil, nil, err
				}
				if in.StallIn == os.Getpid() {
					<-ctx.Done()
				}
				time.Sleep(time.Duration(in.N%50) * time.Millisecond)
				return text(fmt.Sprint(in.N, " in ", os.Getpid())), nil, nil
			})
	}
	web := &http.Server{ReadHeaderTimeout: time.Minute, Handler: mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})}
	go func() { panic(web.Serve(get(net.FileListener(os.NewFile(3, "listener")))(t))) }()
	_, err := io.Copy(io.Discard, os.Stdin)
	panic(fmt.Sprint("the test has gone: ", err))
}

// An acknowledged task is one whose id reached the client.
type acknowledged struct {
	id, tool string
	n        int64
	ending   string // as first seen
}

func ending(ctx context.Context, cs *mcp.ClientSession, id string) (string, error) {
	var final bool
	res, err := tasks.Wait(ctx, cs, id, func(t *tasks.Task) { final = t.Status.Final() })
	switch {
	case !final:
		return "", err
	case err != nil:
		return err.Error(), nil
	}
	return textOf(res), nil
}

// TestKilledOnBolt kills a busy server again and again. BELAY_TEST_KILLS says how often.
func TestKilledOnBolt(t *testing.T) {
	if dir := os.Getenv(victimDir); dir != "" {
		serveUntilKilled(t, dir)
	}
	kills, err := strconv.Atoi(os.Getenv("BELAY_TEST_KILLS"))
	if err != nil {
		kills = 5
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Duration(kills)*time.Second)
	defer cancel()

	// The socket stays ours, so that the address is the same for every process.
	dir, listener := t.TempDir(), get(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	socket := get(listener.(*net.TCPListener).File())(t)
	defer socket.Close()
	var victim *exec.Cmd
	launch := func() {
		victim = exec.Command(get(os.Executable())(t), "-test.run=^TestKilledOnBolt$")
		victim.Env, victim.ExtraFiles, victim.Stderr = append(os.Environ(), victimDir+"="+dir), []*os.File{socket}, os.Stderr
		get(victim.StdinPipe())(t)
		check(t, victim.Start())
	}
	kill := func() {
		check(t, victim.Process.Signal(syscall.SIGKILL))
		contains(t, "how the server ended", fmt.Sprint(victim.Wait()), "killed")
	}
	launch()
	defer kill()

	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	defer web.CloseIdleConnections()
	cs := get(newClient().Connect(ctx, &mcp.StreamableClientTransport{Endpoint: "http://" + listener.Addr().String(), HTTPClient: web}, nil))(t)
	defer cs.Close()

	var (
		count            atomic.Int64
		stop             atomic.Bool
		clients, waiters sync.WaitGroup
		mu               sync.Mutex
		all              []*acknowledged
	)
	// A call that fails was not acknowledged, and nothing is promised of it.
	begin := func(tool string, stallIn int) *acknowledged {
		a := &acknowledged{tool: tool, n: count.Add(1)}
		task, err := tasks.Start(ctx, cs, &mcp.CallToolParams{Name: tool, Arguments: numbered{a.n, stallIn}})
		if err != nil {
			return nil
		}
		a.id = task.ID
		mu.Lock()
		defer mu.Unlock()
		all = append(all, a)
		waiters.Go(func() {
			var err error
			if a.ending, err = ending(ctx, cs, a.id); err != nil {
				t.Errorf("task %d did not end: %v", a.n, err)
			}
		})
		return a
	}
	for _, tool := range []string{"once", "again", "once", "again"} {
		clients.Go(func() {
			for !stop.Load() && ctx.Err() == nil {
				begin(tool, 0)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	var stalled []*acknowledged
	for range kills {
		// Whatever else a kill hits, it hits these.
		stalled = nil
		for _, tool := range []string{"once", "again"} {
			var a *acknowledged
			for a == nil && ctx.Err() == nil {
				a = begin(tool, victim.Process.Pid)
			}
			stalled = append(stalled, a)
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		kill()
		launch()
	}
	stop.Store(true)
	clients.Wait()
	waiters.Wait()
	check(t, ctx.Err())
	const died = "the process that ran the task has stopped"
	contains(t, "a task that is not repeatable", stalled[0].ending, died)
	equal(t, "a task that is", stalled[1].ending, fmt.Sprint(stalled[1].n, " in ", victim.Process.Pid))

	kill()
	launch()
	runs, failed, repeated := map[string]int{}, 0, 0
	for n := range strings.FieldsSeq(string(get(os.ReadFile(filepath.Join(dir, "runs")))(t))) {
		runs[n]++
	}
	for _, a := range all {
		equal(t, "the ending after another restart", get(ending(ctx, cs, a.id))(t), a.ending)
		if strings.Contains(a.ending, died) {
			failed++
		} else if !strings.HasPrefix(a.ending, fmt.Sprint(a.n, " in ")) {
			t.Errorf("task %d ended as %q", a.n, a.ending)
		}
		if n := runs[fmt.Sprint(a.n)]; n > 1 && a.tool == "once" {
			t.Errorf("task %d is not repeatable and ran %d times", a.n, n)
		} else if n > 1 {
			repeated++
		}
	}
	t.Logf("%d kills: %d tasks acknowledged, %d failed with their process, %d ran again", kills, len(all), failed, repeated)
}
