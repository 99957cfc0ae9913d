package main

import (
	"strings"
	"testing"
)

func TestPrintsEachOutcome(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `add(2, 3) returned {"sum":5}
  client: add was answered
  server: add was answered
slow() timed out
  client: slow was abandoned (context deadline exceeded)
  server: slow was cancelled (cancelled by the peer: the client closed the response stream)
`
	if out.String() != want {
		t.Errorf("printed:\n%s\nwant:\n%s", out.String(), want)
	}
}
