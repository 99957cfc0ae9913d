package oauthex_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-mcp/belay/oauthex"
)

type params = map[string]string

var challenges = map[string][]oauthex.Challenge{
	``:                       nil,
	`Bearer`:                 {{Scheme: "bearer"}},
	`Bearer a=""`:            {{Scheme: "bearer", Params: params{"a": ""}}},
	`Bearer A = b ,,c="d,e"`: {{Scheme: "bearer", Params: params{"a": "b", "c": "d,e"}}},
	`Bearer url=https://a.example/b?c=d, scope=a:b c`: {{Scheme: "bearer", Params: params{"url": "https://a.example/b?c=d", "scope": "a:b c"}}},
	`Basic ab/c==, Negotiate, DPoP a="\"b\\", Other xyz`: {
		{Scheme: "basic"}, {Scheme: "negotiate"}, {Scheme: "dpop", Params: params{"a": `"b\`}}, {Scheme: "other"},
	},
}

func TestParseWWWAuthenticate(t *testing.T) {
	for header, want := range challenges {
		got, err := oauthex.ParseWWWAuthenticate([]string{header})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", header, err, diff)
		}
	}
	for _, header := range []string{`"x"`, `a=b`, `Bearer a="b`, `Bearer a="b\`, `Bearer a="b" c="d"`} {
		if got, err := oauthex.ParseWWWAuthenticate([]string{header}); err == nil {
			t.Errorf("%s: got %v", header, got)
		}
	}
}

func FuzzParseWWWAuthenticate(f *testing.F) {
	for header := range challenges {
		f.Add(header)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := oauthex.ParseWWWAuthenticate([]string{text})
		for _, c := range parsed {
			if c.Scheme == "" {
				t.Errorf("no scheme in %v", parsed)
			}
		}
		got, err := oauthex.ParseWWWAuthenticate([]string{`Bearer v="` + quote.Replace(text) + `"`})
		if err != nil || len(got) != 1 || got[0].Params["v"] != text {
			t.Errorf("quoted, it reads as %v, %v", got, err)
		}
	})
}
