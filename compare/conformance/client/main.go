// Client is the program that the conformance suite's client scenarios test. The
// suite passes its mock server's URL as the argument, and the scenario's name,
// revision and data in the environment.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

func main() {
	if err := runScenario(); err != nil {
		// The runner looks for this prefix: the suite ignores exit statuses.
		fmt.Fprintln(os.Stderr, "client failed:", err)
		os.Exit(1)
	}
}

func runScenario() error {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if scenario == "" || len(os.Args) != 2 {
		return errors.New("usage: MCP_CONFORMANCE_SCENARIO=NAME client URL")
	}
	// Shorter than the suite's own limit, so that a hang is reported with its cause.
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if strings.HasPrefix(scenario, "auth/") {
		return runAuth(ctx, scenario, os.Args[1])
	}
	return runProtocol(ctx, scenario, os.Args[1])
}
