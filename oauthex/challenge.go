package oauthex

import (
	"errors"
	"fmt"
	"strings"
)

// A Challenge is one way to authenticate that a WWW-Authenticate header offers
// (RFC 9110, section 11.6.1).
type Challenge struct {
	// Scheme names the way, such as "bearer". Parsing puts it in lower case.
	Scheme string
	// Params holds the parameters under their lower-case names. It is nil if
	// there are none, or an opaque token68 in their place.
	Params map[string]string
}

// ParseWWWAuthenticate returns the challenges in the values of a
// WWW-Authenticate header, in order. It accepts values that lack the quotes
// they need, such as a bare URL.
func ParseWWWAuthenticate(headers []string) ([]Challenge, error) {
	var all []Challenge
	for _, header := range headers {
		challenges, err := parseChallenges(header)
		if err != nil {
			return nil, fmt.Errorf("malformed WWW-Authenticate header: %w", err)
		}
		all = append(all, challenges...)
	}
	return all, nil
}

const space = " \t"

// parseChallenges reads a list in which commas part both challenges and their
// parameters. Only the "=" after a name tells which of the two comes next.
func parseChallenges(s string) ([]Challenge, error) {
	var challenges []Challenge
	for {
		if s = strings.TrimLeft(s, space+","); s == "" {
			return challenges, nil
		}
		name, rest := cutName(s)
		if name == "" {
			return nil, fmt.Errorf("unexpected %q", s[0])
		}
		rest, isParam := strings.CutPrefix(rest, "=")
		if !isParam {
			challenges = append(challenges, Challenge{Scheme: name})
			s = skipToken68(rest)
			continue
		}
		if len(challenges) == 0 {
			return nil, fmt.Errorf("parameter %q comes before any scheme", name)
		}
		value, rest, err := cutValue(strings.TrimLeft(rest, space))
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", name, err)
		}
		last := &challenges[len(challenges)-1]
		if last.Params == nil {
			last.Params = map[string]string{}
		}
		last.Params[name], s = value, rest
	}
}

func cutName(s string) (name, rest string) {
	end := strings.IndexAny(s, space+`,="`)
	if end < 0 {
		end = len(s)
	}
	return strings.ToLower(s[:end]), strings.TrimLeft(s[end:], space)
}

// skipToken68 skips a word that has nothing but padding before the next comma.
func skipToken68(s string) string {
	_, rest := cutName(s)
	if rest = strings.TrimLeft(rest, "="+space); rest == "" || rest[0] == ',' {
		return rest
	}
	return s
}

func cutValue(s string) (value, rest string, err error) {
	if !strings.HasPrefix(s, `"`) {
		value, rest, _ = strings.Cut(s, ",")
		return strings.TrimRight(value, space), rest, nil
	}
	var unquoted strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			if rest = strings.TrimLeft(s[i+1:], space); rest != "" && rest[0] != ',' {
				return "", "", errors.New("expected a comma after the value")
			}
			return unquoted.String(), rest, nil
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		unquoted.WriteByte(s[i])
	}
	return "", "", errors.New("unterminated quoted string")
}
