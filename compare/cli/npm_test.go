package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/compare/internal/node"
)

// npmServer returns the end of a command line that names a server from npm.
func npmServer(t *testing.T, name string, args ...string) []string {
	return append([]string{"--", node.Program(t), node.Package(t, "@modelcontextprotocol/"+name, "dist", "index.js")}, args...)
}

func TestEverything(t *testing.T) {
	s, server := newShell(t), npmServer(t, "server-everything", "stdio")
	belay := func(args ...string) (stdout, stderr string) {
		t.Helper()
		return s.exits(0, binary, slices.Concat(args, server)...)
	}
	for line, phrases := range map[string][]string{
		"info":                                {"mcp-servers/everything", "2025-11-25"},
		"list":                                {"get-sum(a: number, b: number)", "args-prompt(city: string, state?: string)", "demo://resource/dynamic/text/{resourceId}"},
		"call get-sum a=1.5 b=2":              {"3.5"},
		"call get-tiny-image":                 {"image-1.png"},
		"call get-roots-list --root=" + s.dir: {"file://" + s.dir},
		"call --json get-structured-content location=Chicago":         {`"structuredContent"`, `"temperature"`},
		"call trigger-elicitation-request --answer name=Ada":          {"Ada"},
		"call simulate-research-query topic=ropes":                    {"ropes"},
		"read demo://resource/dynamic/text/{resourceId} resourceId=7": {"Resource 7"},
		"prompt args-prompt city=Oslo":                                {"user:", "Oslo"},
	} {
		out, _ := belay(strings.Fields(line)...)
		s.want(out, phrases...)
	}
	s.want(s.read("image-1.png"), "\x89PNG\r\n")
	_, progress := belay("call", "trigger-long-running-operation", "duration=0.2", "steps=2")
	s.want(progress, "50%\n")

	s.want(s.run(binary, slices.Concat([]string{"call", "echo", "message=relayed", "--", binary, "proxy", "--stdio"}, server)...), "relayed")
}

func TestFilesystem(t *testing.T) {
	s := newShell(t)
	server := npmServer(t, "server-filesystem", s.dir)
	call := func(code int, args ...string) (stdout, stderr string) {
		t.Helper()
		return s.exits(code, binary, slices.Concat([]string{"call"}, args, server)...)
	}
	a, b := filepath.Join(s.dir, "a.txt"), filepath.Join(s.dir, "b.txt")
	s.write("b.txt", "second")
	call(0, "write_file", "path="+a, "content=007\n008")
	call(0, "edit_file", "path="+a, `edits={"oldText":"007","newText":"première"}`, "dryRun=false")
	if got := s.read("a.txt"); got != "première\n008" {
		t.Errorf("the file has %q", got)
	}
	if out, _ := call(0, "read_text_file", "path="+a, "head=1"); out != "première\n" {
		t.Errorf("its first line is %q", out)
	}
	out, _ := call(0, "read_multiple_files", "paths="+a, "paths="+b)
	s.want(out, "première", "second")
	_, refusal := call(1, "read_text_file", "path="+filepath.Join(t.TempDir(), "outside"))
	s.want(refusal, "Access denied")
	_, hint := call(2, "read_txt_file", "path="+a)
	s.want(hint, `did you mean "read_text_file"?`)
}
