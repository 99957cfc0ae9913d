package main

import (
	"strings"
	"testing"
)

func TestLoginAndStepUp(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, visit); err != nil {
		t.Fatal(err)
	}
	const want = `logging in for notes:read
list_notes: map[owner:demo-user]
logging in for notes:read notes:write
add_note: map[notes:[buy rope] owner:demo-user]
list_notes: map[notes:[buy rope] owner:demo-user]
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
