package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
)

type identifier struct {
	pkg, kind string
	facts     []string
}

// An api is one side of the comparison.
type api struct {
	pkgs   map[string]*types.Package  // by path within the module
	broken map[string]string          // why a package could not be loaded
	names  map[*types.TypeName]string // the public name of each defined type
	ids    map[string]*identifier
}

// load compiles the module's public packages and reads their export data.
func load(dir, module string) (*api, error) {
	args := []string{"list", "-e", "-export", "-deps", "-json=ImportPath,Export,Error,DepsErrors"}
	for _, p := range packages {
		args = append(args, module+"/"+p)
	}
	listing, err := goTool(dir, args...)
	if err != nil {
		return nil, err
	}
	type problem struct{ Err string }
	exports, problems := map[string]string{}, map[string]string{}
	for dec := json.NewDecoder(bytes.NewReader(listing)); dec.More(); {
		var p struct {
			ImportPath, Export string
			Error              *problem
			DepsErrors         []problem
		}
		if err := dec.Decode(&p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		exports[p.ImportPath] = p.Export
		if p.Error != nil {
			problems[p.ImportPath] = p.Error.Err
		} else if len(p.DepsErrors) > 0 {
			problems[p.ImportPath] = p.DepsErrors[0].Err
		}
	}
	imp := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	a := &api{
		pkgs:   map[string]*types.Package{},
		broken: map[string]string{},
		names:  map[*types.TypeName]string{},
		ids:    map[string]*identifier{},
	}
	for _, p := range packages {
		path := module + "/" + p
		if why := problems[path]; why != "" {
			a.broken[p] = strings.Join(strings.Fields(why), " ")
		} else if pkg, err := imp.Import(path); err != nil {
			a.broken[p] = "does not compile: " + err.Error()
		} else {
			a.pkgs[p] = pkg
		}
	}
	return a, nil
}

func goTool(dir string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(os.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s in %s: %w", args[0], dir, err)
	}
	return out, nil
}
