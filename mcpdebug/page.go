package mcpdebug

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"style":    func() template.CSS { return template.CSS(pageCSS) },
	"script":   func() template.JS { return template.JS(pageJS) },
	"duration": formatDuration,
	"clock":    func(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") },
	"count":    func(s Stats, kind mcp.OutcomeKind) int64 { return s.Outcomes[kind] },
}).Parse(pageHTML))

// contentPolicy lets the page run its own script and style, and nothing else.
var contentPolicy = fmt.Sprintf(
	"default-src 'none'; script-src %s; style-src %s; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	sourceHash(pageJS), sourceHash(pageCSS))

// sourceHash names text as a browser does, which reads each line end as "\n".
func sourceHash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < time.Second:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
