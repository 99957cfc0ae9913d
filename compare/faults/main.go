// Faults provokes the five faults that Belay was written to be rid of, on Belay
// and on releases of the official SDK, and prints the README's table:
//
//	go -C compare run ./faults       # the table
//	go -C compare run ./faults -v    # and what each trial saw
//
// It builds the program in ./probe once for each SDK, with only the import path
// changed. Arguments name other official releases to try.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/belay-mcp/belay/compare/faults/report"
	"github.com/belay-mcp/belay/compare/internal/official"
)

// older is a release from before the official SDK's own fixes. It shows that a
// trial can find the fault which it does not find in the release that go.mod names.
const older = "v1.8.0"

func main() {
	log.SetFlags(0)
	verbose := flag.Bool("v", false, "print what each trial saw")
	flag.Parse()
	columns, err := measure(flag.Args())
	if err != nil {
		log.Fatal("faults: ", err)
	}
	fmt.Print(table(columns))
	if *verbose {
		fmt.Print(evidence(columns))
	}
}

// A column is what was found on one SDK.
type column struct {
	title    string
	findings []report.Finding
}

// measure probes the given official releases, or else the usual two, and then Belay.
func measure(releases []string) ([]column, error) {
	root, err := goTool("", "list", "-m", "-f={{.Dir}}")
	if err != nil {
		return nil, err
	}
	if len(releases) == 0 {
		pinned, err := goTool(root, "list", "-m", "-f={{.Version}}", official.Module)
		if err != nil {
			return nil, err
		}
		releases = []string{older, pinned}
	}
	temp, err := os.MkdirTemp("", "faults")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)

	// All are built before any runs, so that no compiler competes with a trial.
	var probes []probe
	for _, release := range releases {
		p, err := buildOfficial(root, temp, release)
		if err != nil {
			return nil, err
		}
		probes = append(probes, p)
	}
	belay := probe{"Belay", "github.com/belay-mcp/belay", filepath.Join(temp, "belay.exe")}
	if _, err := goTool(root, "build", "-o", belay.program, probePackage); err != nil {
		return nil, err
	}
	probes = append(probes, belay)

	columns := make([]column, len(probes))
	var running errgroup.Group
	for i, p := range probes {
		running.Go(func() (err error) {
			columns[i], err = p.run()
			return err
		})
	}
	return columns, running.Wait()
}
