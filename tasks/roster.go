package tasks

import (
	"errors"
	"fmt"
	"sync"
)

var errShutDown = errors.New("the server shut down")

// A roster is the tasks that run in this process.
type roster struct {
	most, mostPerOwner int
	working            sync.WaitGroup // counts workers

	mu      sync.Mutex
	workers map[string]*run // by their names in records
	// running and runningFor count handlers, which may outlast their workers.
	running    int
	runningFor map[string]int // by owner
	closed     bool
}

func newRoster(most, mostPerOwner int) *roster {
	return &roster{most: most, mostPerOwner: mostPerOwner, workers: map[string]*run{}, runningFor: map[string]int{}}
}

func (ro *roster) refuseNew() {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.closed = true
}

func (ro *roster) interrupt() {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	for _, r := range ro.workers {
		r.stop(errShutDown)
	}
}

// errBusy says that this process takes no more tasks for now.
var errBusy = errors.New("no task can start")

// enlist counts r as a worker until dismiss, and against the limits until vacate.
func (ro *roster) enlist(r *run, owner string) error {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	switch {
	case ro.closed:
		return fmt.Errorf("%w: %w", errBusy, errShutDown)
	case ro.running >= ro.most:
		return fmt.Errorf("%w: %d are running (tasks.ServerOptions.MaxRunning)", errBusy, ro.running)
	case owner != "" && ro.runningFor[owner] >= ro.mostPerOwner:
		return fmt.Errorf("%w: %d of yours are running (tasks.ServerOptions.MaxRunningPerOwner)", errBusy, ro.runningFor[owner])
	}
	ro.running++
	ro.runningFor[owner]++
	ro.workers[r.name] = r
	ro.working.Add(1)
	return nil
}

func (ro *roster) dismiss(r *run) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	delete(ro.workers, r.name)
	ro.working.Done()
}

func (ro *roster) vacate(owner string) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.running--
	if ro.runningFor[owner]--; ro.runningFor[owner] == 0 {
		delete(ro.runningFor, owner)
	}
}

func (ro *roster) hasWorker(name string) bool {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	return ro.workers[name] != nil
}
