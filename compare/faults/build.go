package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay-mcp/belay/compare/faults/report"
	"github.com/belay-mcp/belay/compare/internal/official"
)

const probePackage = "./faults/probe"

// A probe is that package, built on one SDK.
type probe struct{ title, module, program string }

// buildOfficial builds under a copy of go.mod that pins the given release.
func buildOfficial(root, temp, release string) (probe, error) {
	dir, err := os.MkdirTemp(temp, "")
	if err != nil {
		return probe{}, err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return probe{}, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return probe{}, err
		}
	}
	overlay, err := official.Overlay(filepath.Join(root, probePackage), dir)
	if err != nil {
		return probe{}, err
	}
	modfile := "-modfile=" + filepath.Join(dir, "go.mod")
	if _, err := goTool(root, "mod", "edit", modfile, "-replace", official.Module+"="+official.Module+"@"+release); err != nil {
		return probe{}, err
	}
	p := probe{"Official " + release, official.Module, filepath.Join(dir, "probe.exe")}
	_, err = goTool(root, "build", modfile, "-mod=mod", "-overlay", overlay, "-o", p.program, probePackage)
	return p, err
}

func (p probe) run() (column, error) {
	out, err := output(exec.Command(p.program))
	if err != nil {
		return column{}, fmt.Errorf("%s: %w", p.title, err)
	}
	var found report.Report
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		return column{}, fmt.Errorf("%s: %w", p.title, err)
	}
	if found.SDK != p.module+"/mcp" {
		return column{}, fmt.Errorf("the probe for %s was built on %s", p.title, found.SDK)
	}
	return column{p.title, found.Findings}, nil
}

func goTool(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
