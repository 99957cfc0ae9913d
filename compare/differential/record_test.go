package differential

import (
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/belay-mcp/belay/compare/differential/scenario"
	"github.com/belay-mcp/belay/compare/internal/official"
)

const (
	belayModule    = "github.com/belay-mcp/belay"
	officialModule = official.Module
)

var recordTo = flag.String("record", "", "write this build's transcripts to `file` and run no test")

func TestMain(m *testing.M) {
	scenario.ServeIfChild()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A recording is what every scenario saw on one SDK.
type recording struct {
	SDK         string
	Transcripts map[string]scenario.Transcript
}

func record(t *testing.T) recording {
	rec := recording{SDK: scenario.SDK(), Transcripts: map[string]scenario.Transcript{}}
	for _, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) { rec.Transcripts[s.Name] = play(t, s) })
	}
	return rec
}

func play(t *testing.T, s scenario.Scenario) (seen scenario.Transcript) {
	if s.RealTime {
		return s.Play(t.Context())
	}
	defer func() {
		// synctest panics if goroutines are left, which only Belay promises to avoid.
		if v := recover(); v != nil && (seen == nil || strings.HasPrefix(scenario.SDK(), belayModule)) {
			t.Error(v)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if v := recover(); v != nil {
				t.Errorf("the scenario stopped: %v", v)
			}
		}()
		seen = s.Play(t.Context())
	})
	return seen
}

func save(t *testing.T, file string, v any) {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// recordOfficial builds this test again on the official SDK, and has it record.
func recordOfficial(t *testing.T) recording {
	dir := t.TempDir()
	output := filepath.Join(dir, "recording.json")
	overlay, err := official.Overlay("scenario", dir)
	if err != nil {
		t.Fatal(err)
	}

	cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=3m",
		"-run=^TestDifferences$", ".", "-record", output)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("playing the scenarios on the official SDK: %v\n%s", err, out)
	}
	data, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	var rec recording
	if err := json.Unmarshal(data, &rec); err != nil {
		t.Fatal(err)
	}
	return rec
}
