// Package probe is the scaffolding that all fixture programs share, so that
// they differ only in the SDK they use.
package probe

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/belay-mcp/belay/compare/perf/internal/fixture"
)

// ServerFlags is the command line of every fixture server.
type ServerFlags struct {
	Mode   string // stdio, stateful or stateless
	Tools  int
	JSON   bool
	Hooks  bool
	Extras bool
	Fresh  bool
	Canned string
}

// mark runs at both ends of a measured window; in a server, at each SIGUSR1.
var mark = func() {}

// StartServer parses the command line and begins to answer the driver's signals.
// SIGUSR1 prints counters to stderr; SIGUSR2 first returns free memory to the OS.
func StartServer() ServerFlags {
	var f ServerFlags
	flag.StringVar(&f.Mode, "mode", "stdio", "stdio, stateful or stateless")
	flag.IntVar(&f.Tools, "tools", fixture.Named, "number of tools")
	flag.BoolVar(&f.JSON, "json", false, "over HTTP, ask for JSON replies where the default is SSE")
	flag.BoolVar(&f.Hooks, "hooks", false, "install middleware and, where the API has one, a custom connection")
	flag.BoolVar(&f.Extras, "extras", false, "add the tools and resources of the further workloads")
	flag.BoolVar(&f.Fresh, "fresh", false, "over HTTP, build a new server for each request")
	flag.StringVar(&f.Canned, "canned", "add", "the floor's reply: add, sum, order, echo or list")
	flag.Parse()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for s := range signals {
			if s == syscall.SIGUSR2 {
				runtime.GC() // A second cycle empties the sync.Pools.
				debug.FreeOSMemory()
			} else {
				mark()
			}
			c := ReadCounters()
			fmt.Fprintln(os.Stderr, "probe:", int64(c.CPU), c.Allocs, c.AllocBytes, c.Live, c.Goroutines)
		}
	}()
	return f
}

// ServeHTTP serves h on a free loopback port, which it prints to stderr, until
// stdin is closed.
func ServeHTTP(h http.Handler) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(err)
	fmt.Fprintln(os.Stderr, "probe:", l.Addr())
	go func() { log.Fatal(http.Serve(l, h)) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	Must(err)
}

// Must ends the program if err is not nil.
func Must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
