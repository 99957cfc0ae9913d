package verify

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	defaultMaxProofs = 1_000_000
	// generation is the longest that a proof stays acceptable after its first use.
	generation = 2 * proofWindow
)

// A proofLog remembers proofs for at least one generation, and forgets a whole
// generation at a time. When full it refuses: forgetting early would allow replay.
type proofLog struct {
	limit int

	mu                sync.Mutex
	current, previous map[string]bool
	currentEnds       time.Time
}

func (l *proofLog) record(_ context.Context, id string, _ time.Time) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !now.Before(l.currentEnds) {
		l.previous, l.current = l.current, map[string]bool{}
		l.currentEnds = l.currentEnds.Add(generation)
		if !now.Before(l.currentEnds) {
			l.previous, l.currentEnds = nil, now.Add(generation)
		}
	}
	if l.current[id] || l.previous[id] {
		return false, nil
	}
	if len(l.current)+len(l.previous) >= l.limit {
		return false, fmt.Errorf("%d recent proofs are on record, the limit set by DPoPConfig.MaxProofs", l.limit)
	}
	l.current[id] = true
	return true, nil
}
