// Package option holds the convention of options that set a limit.
package option

import (
	"math"
	"time"
)

// Count returns the limit that value asks for: byDefault if it is zero, and one that is
// never reached if it is negative.
func Count(value, byDefault int) int { return Limit(value, byDefault, math.MaxInt) }

// Timeout is [Count] for a time.
func Timeout(value, byDefault time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // It can be added to a time without overflow.
	return Limit(value, byDefault, century)
}

// Limit is [Count] for a caller that has its own value for no limit.
func Limit[T int | int64 | time.Duration](value, byDefault, unlimited T) T {
	switch {
	case value == 0:
		return byDefault
	case value < 0:
		return unlimited
	}
	return value
}
