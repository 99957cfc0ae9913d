// Package unixms is the form in which stores keep a time: milliseconds since 1970.
package unixms

import "time"

// Of keeps 0 for the zero time. Any other is positive, so that times sort as their bytes do.
func Of(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

// Time undoes [Of].
func Time(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
