// Probe provokes each fault on the SDK that it was built with, in real time,
// and prints what it found as JSON. It uses only the API that both SDKs have.
package main

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/belay-mcp/belay/compare/faults/report"
	"github.com/belay-mcp/belay/mcp"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"

	// tolerance is how long something may take and still count as prompt. It is
	// far above a busy machine's noise, and far below the delays that are looked for.
	tolerance = time.Second
	// patience bounds a wait for something that must happen.
	patience = 12 * time.Second
)

const (
	vanishes  = "A result that comes after its caller gave up vanishes unlogged"
	answered  = "A cancelled request is answered"
	discarded = "A response that has arrived is thrown away if the context ends"
	overshoot = "`Connect` overshoots its deadline"
	waits     = "Ending a session waits for a keepalive ping"
)

// A trial is one way to provoke a fault. It says whether the fault showed, and what it saw.
var trials = []struct {
	fault, way string
	run        func() (shown bool, evidence string)
}{
	{vanishes, "HTTP", lateOverHTTP},
	{vanishes, "stdio", lateOverStdio},
	{answered, "before " + modern, cancelLegacy},
	{answered, modern, cancelModern},
	{discarded, "while it is decoded", arrivalWhileWaiting},
	{discarded, "in a race", arrivalBeforeWaiting},
	{overshoot, "a server that stops answering", connectToTrouble},
	{waits, "DELETE", deleteDuringPing},
	{waits, "`Close`", closeDuringPing},
}

func main() {
	found := report.Report{SDK: reflect.TypeFor[mcp.Server]().PkgPath(), Findings: make([]report.Finding, len(trials))}
	var running sync.WaitGroup
	for i, t := range trials {
		running.Go(func() {
			shown, evidence := t.run()
			found.Findings[i] = report.Finding{Fault: t.fault, Way: t.way, Shown: shown, Evidence: evidence}
		})
	}
	running.Wait()
	check(json.NewEncoder(os.Stdout).Encode(found))
}

// check ends the program when a trial could not be set up, so that this never passes for a verdict.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// within returns what c delivers in time.
func within[T any](limit time.Duration, c <-chan T) (v T, ok bool) {
	select {
	case v = <-c:
		return v, true
	case <-time.After(limit):
		return v, false
	}
}

func await[T any](what string, c <-chan T) T {
	v, ok := within(patience, c)
	if !ok {
		log.Panicf("waited in vain for %s", what)
	}
	return v
}

// timed reports whether f took longer than it may, and how long.
func timed(allowed time.Duration, f func()) (late bool, evidence string) {
	start, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	if _, ok := within(patience, done); !ok {
		return true, "had not returned after " + patience.String()
	}
	took := time.Since(start)
	return took > allowed+tolerance, "returned after " + took.Round(time.Millisecond).String()
}
