package mcp

import "reflect"

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func clonePtr[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// orEmpty keeps a nil slice from being sent as null.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

// isNil also sees a nil pointer inside an interface.
func isNil[T any](v T) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}

// mapped returns of for each entry.
func mapped[E, T any](entries []E, of func(E) T) []T {
	all := make([]T, len(entries))
	for i, e := range entries {
		all[i] = of(e)
	}
	return all
}

func nothing() {}
