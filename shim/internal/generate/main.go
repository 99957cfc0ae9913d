// Command generate writes the shim's packages from Belay's source. It runs in
// the shim's root directory, whose parent is Belay's.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	belayModule = "github.com/belay-mcp/belay"
	outputFile  = "forward.go"
)

// packages are the importable packages of the official SDK.
var packages = []string{"auth", "auth/extauth", "jsonrpc", "mcp", "oauthex"}

func main() {
	for _, pkg := range packages {
		if err := write(pkg); err != nil {
			fmt.Fprintf(os.Stderr, "generate %s: %v\n", pkg, err)
			os.Exit(1)
		}
	}
}

func write(pkg string) error {
	text, err := generate("..", pkg)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(pkg, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(pkg, outputFile), text, 0o644)
}

// generate returns the shim of one package of the Belay checkout at root.
func generate(root, pkg string) ([]byte, error) {
	src, err := load(filepath.Join(root, pkg))
	if err != nil {
		return nil, err
	}
	return render(src, belayModule+"/"+pkg)
}
