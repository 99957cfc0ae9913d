package cli

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The checkout, and the program built from it.
var checkout, binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "belay")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if checkout, err = filepath.Abs("../.."); err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(dir, "belay")
	if out, err := exec.Command("go", "-C", checkout, "build", "-buildvcs=false", "-o", binary, "./cmd/belay").CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, out)
	}
	m.Run()
}

// A shell runs commands in a directory.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T) shell {
	return shell{t, t.TempDir(), append(os.Environ(), "GOWORK=off", "BELAY_CONFIG=")}
}

func (s shell) in(dir string) shell {
	s.dir = filepath.Join(s.dir, dir)
	return s
}

// exits runs a command that must end with code, and returns both its outputs.
func (s shell) exits(code int, program string, args ...string) (stdout, stderr string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	defer cancel()
	var out, diagnostics bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.dir, s.env, &out, &diagnostics, time.Second
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Fatalf("%s ended with %v, want exit code %d\n%s%s", cmd, err, code, &out, &diagnostics)
	}
	return out.String(), diagnostics.String()
}

func (s shell) run(program string, args ...string) string {
	s.Helper()
	out, _ := s.exits(0, program, args...)
	return out
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shell) read(name string) string {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	s.check(err)
	return string(data)
}

func (s shell) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o644))
}

func (s shell) want(text string, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}
