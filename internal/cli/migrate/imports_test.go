package migrate

import (
	"errors"
	"strings"
	"testing"
)

func TestRewrite(t *testing.T) {
	expand := strings.NewReplacer("OFFICIAL", official, "BELAY", belay).Replace
	for source, want := range map[string]string{
		"package p\n\nimport (\n\t\"github.com/google/uuid\"\n\tm \"OFFICIAL/mcp\" // why\n)\n\nconst s = \"OFFICIAL/mcp\"\n": "package p\n\nimport (\n\tm \"BELAY/mcp\" // why\n\t\"github.com/google/uuid\"\n)\n\nconst s = \"OFFICIAL/mcp\"\n",

		"\ufeffpackage p\r\nimport `OFFICIAL/auth`\r\nimport  \"OFFICIAL-extras/mcp\"\r\n": "\ufeffpackage p\r\nimport \"BELAY/auth\"\r\nimport  \"OFFICIAL-extras/mcp\"\r\n",
	} {
		if got, err := rewrite("p.go", []byte(expand(source)), official, belay); err != nil || string(got) != expand(want) {
			t.Errorf("got %q, %v; want %q", got, err, expand(want))
		}
	}
	_, err := rewrite("p.go", []byte(expand("package p\nimport \"BELAY/tasks\"")), belay, official)
	if !errors.Is(err, ErrUnsuited) || !strings.Contains(err.Error(), "p.go:2:8") {
		t.Errorf("a package that only Belay has gave %v", err)
	}
}
