package mcp_test

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// childEnv names the function in children that the test binary runs in place of
// its tests, so that a test can start it as a child process.
const childEnv = "BELAY_TEST_CHILD"

var children = map[string]func(){}

func TestMain(m *testing.M) {
	name := os.Getenv(childEnv)
	if name == "" {
		goleak.VerifyTestMain(m)
		return
	}
	child, ok := children[name]
	if !ok {
		fmt.Fprintf(os.Stderr, "no child is named %q\n", name)
		os.Exit(2)
	}
	child()
}
