// Package official builds code that was written for Belay on the official SDK.
package official

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// Module is the official SDK's module path.
const Module = "github.com/modelcontextprotocol/go-sdk"

var sdkImport = regexp.MustCompile(`github\.com/belay-mcp/belay(/(?:mcp|jsonrpc|auth)")`)

// Overlay copies the package in pkgDir to tempDir with its imports switched to
// the official SDK, and returns a file for the go command's -overlay flag.
func Overlay(pkgDir, tempDir string) (string, error) {
	files, err := filepath.Glob(filepath.Join(pkgDir, "*.go"))
	if err != nil {
		return "", err
	}
	copies := map[string]string{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		copies[file] = filepath.Join(tempDir, filepath.Base(file))
		if err := os.WriteFile(copies[file], sdkImport.ReplaceAll(source, []byte(Module+"$1")), 0o600); err != nil {
			return "", fmt.Errorf("copying %s: %w", file, err)
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(tempDir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}
