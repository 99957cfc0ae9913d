// Server is the program that the conformance suite's server scenarios test.
package main

import (
	"log"

	"github.com/belay-mcp/belay/compare/conformance/fixture"
)

func main() {
	server := fixture.NewServer()
	runner := fixture.AddTasks(server, nil)
	err := fixture.Serve(fixture.NewHandler(server))
	runner.Close()
	if err != nil {
		log.Fatal(err)
	}
}
