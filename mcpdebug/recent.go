package mcpdebug

import "slices"

// recent holds the last few items that were added.
type recent[T any] struct {
	items  []T
	oldest int
}

func (r *recent[T]) add(item T, limit int) {
	if len(r.items) < limit {
		r.items = append(r.items, item)
		return
	}
	r.items[r.oldest], r.oldest = item, (r.oldest+1)%limit
}

func (r *recent[T]) clone() recent[T] { return recent[T]{slices.Clone(r.items), r.oldest} }

func (r *recent[T]) newestFirst() []T {
	all := append(append([]T{}, r.items[r.oldest:]...), r.items[:r.oldest]...)
	slices.Reverse(all)
	return all
}
