package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	defaultMaxProofs = 1_000_000
	// defaultShares is how many users it takes to fill the record.
	defaultShares = 20
	// generationLength is the longest that a proof stays acceptable after its first use.
	generationLength = 2 * proofWindow
)

var errOverShare = errors.New("this user has sent too many DPoP proofs lately (DPoPConfig.MaxProofsPerUser)")

// A proofLog remembers proofs for at least one generation, and forgets a whole
// generation at a time. When full it refuses: forgetting early would allow replay.
type proofLog struct {
	limit, userLimit int // negative for none

	mu                sync.Mutex
	current, previous generation
	currentEnds       time.Time
}

type generation struct {
	proofs map[string]bool
	byUser map[string]int // under the hash of the name, which may be long
}

func newProofLog(limit, userLimit int) *proofLog {
	limit = cmp.Or(limit, defaultMaxProofs)
	if userLimit == 0 && limit > 0 {
		userLimit = max(limit/defaultShares, 1)
	}
	return &proofLog{limit: limit, userLimit: cmp.Or(userLimit, -1)}
}

func (l *proofLog) record(_ context.Context, user string, p *proof) (isNew bool, err error) {
	id, user := p.recordID(), hash(user)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.age(time.Now())
	switch {
	case l.current.proofs[id] || l.previous.proofs[id]:
		return false, nil
	case l.userLimit > 0 && l.current.byUser[user]+l.previous.byUser[user] >= l.userLimit:
		return false, errOverShare
	case l.limit > 0 && len(l.current.proofs)+len(l.previous.proofs) >= l.limit:
		return false, fmt.Errorf("%d recent proofs are on record, the limit set by DPoPConfig.MaxProofs", l.limit)
	}
	l.current.proofs[id] = true
	l.current.byUser[user]++
	return true, nil
}

// age forgets the generations that have run out. l.mu is held.
func (l *proofLog) age(now time.Time) {
	if now.Before(l.currentEnds) {
		return
	}
	l.previous, l.current = l.current, generation{map[string]bool{}, map[string]int{}}
	l.currentEnds = l.currentEnds.Add(generationLength)
	if !now.Before(l.currentEnds) {
		l.previous, l.currentEnds = generation{}, now.Add(generationLength)
	}
}
