// Server is the program that the conformance suite's server scenarios test.
package main

import (
	"log"

	"github.com/belay-mcp/belay/compare/conformance/fixture"
)

func main() {
	if err := fixture.Serve(fixture.NewHandler(fixture.NewServer())); err != nil {
		log.Fatal(err)
	}
}
