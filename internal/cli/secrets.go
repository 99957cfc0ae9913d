package cli

import (
	"net/url"
	"strings"

	"github.com/belay-mcp/belay/internal/cli/console"
	"github.com/belay-mcp/belay/internal/hostconfig"
)

// noteSecret has the console mask a value whose name suggests a secret.
func (a *app) noteSecret(name, value string) {
	if console.SecretName(name) {
		a.Secrets.Add(value)
	}
}

// noteHeader makes a secret of a header's credential, which may follow a scheme.
func (a *app) noteHeader(name, value string) {
	a.noteSecret(name, value[strings.LastIndexByte(value, ' ')+1:])
}

func (a *app) noteCommandSecrets(s hostconfig.Server) {
	for name, value := range s.Env {
		a.noteSecret(name, value)
	}
	for i, arg := range s.Command {
		if name, value, ok := strings.Cut(arg, "="); ok {
			a.noteSecret(name, value)
		} else if i > 0 && strings.HasPrefix(s.Command[i-1], "-") {
			a.noteSecret(s.Command[i-1], arg)
		}
	}
}

func (a *app) noteURLSecrets(u *url.URL) {
	if password, ok := u.User.Password(); ok {
		a.Secrets.Add(password)
	}
	for name, values := range u.Query() {
		a.noteSecret(name, values[0])
	}
}
