package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	s := newSite(t)
	p := belay(t, "check", "--only=ping,origin,cancel", "--skip=origin", s.url).exits(0)
	p.stdout.has(t, "Revision 2026-07-28\n", "Revision 2025-11-25\n", "passed   ping", "skipped  cancel            no tool was named", "1 passed, 4 skipped, 0 failed")

	p = belay(t, onStdio("check", "--only=late-progress", "--revision=2025-11-25", "--trace", "add", "a=1", "b=2")...).exits(0)
	p.stdout.has(t, "add reported no progress")
	p.stderr.has(t, `> {"id":`, `"arguments":{"a":1,"b":2}`, `"sum":3`)
}

func TestCheckFailsAtTheChosenLevel(t *testing.T) {
	args := []string{"check", "--only=portable-schemas,ping", "--quiet", newSite(t).url}
	p := belay(t, args...).exits(0)
	p.stdout.has(t, "FAILED   portable-schemas", `"refuse": inputSchema is an object without properties`, "(0 MUST, 0 SHOULD, 2 advice)")
	p.stdout.lacks(t, "ping")
	belay(t, append(args, "--fail-on=advice")...).exits(1).stderr.has(t, "failed the check")
}

func TestCheckReportHasNoSecrets(t *testing.T) {
	s := newSite(t)
	s.mux.HandleFunc("/leaky", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") > "2026" {
			http.Error(w, "not with "+r.Header.Get("Authorization"), http.StatusTeapot)
			return
		}
		s.handler.ServeHTTP(w, r)
	})
	args := []string{"check", "--only=version-header", "-HAuthorization: Bearer open-sesame", s.base + "/leaky"}
	p := belay(t, args...).exits(1)
	p.stdout.has(t, "< not with Bearer [redacted]", "Revision 2026-07-28 was not checked")
	p.stdout.lacks(t, "sesame")

	var report struct {
		Results  []struct{ Check, Status, Level string }
		Unspoken map[string]string
	}
	p = belay(t, append(args, "--json")...).exits(1)
	p.stdout.lacks(t, "sesame")
	if p.decode(&report); fmt.Sprint(report.Results) != "[{version-header failed MUST}]" || !strings.Contains(report.Unspoken["2026-07-28"], "418") {
		t.Errorf("got %+v", report)
	}
}

func TestCheckCannotStart(t *testing.T) {
	s := newSite(t)
	newGate(t, s)
	belay(t, "check", "--only=pign", s.url).fails(2, `did you mean "ping"?`)
	belay(t, "check", "--fail-on=may", s.url).fails(2, `unknown level "may"`)
	belay(t, "check", "--patience=0", s.url).fails(2, "not positive")
	belay(t, "check", "--transport=sse", s.sse).fails(2, "cannot be checked")
	belay(t, "check", s.url, "ad").fails(2, `did you mean "add"?`)
	belay(t, "check", s.url, "add", "a=1").fails(2, "no value for b")
	belay(t, "check", s.base+"/nothing").fails(3, "404")
	belay(t, "check", s.base+"/locked").fails(4, "belay login")
}
