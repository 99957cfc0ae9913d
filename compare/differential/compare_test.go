package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A mismatch is one place where two recordings disagree.
type mismatch struct {
	scenario string
	place    string // the step, the observer and the path within its value
	official string
	belay    string
}

func (m mismatch) change() string { return m.official + " => " + m.belay }

// absent stands for a value that only the other side has.
type absent struct{}

// compare returns the mismatches, and how many observations were compared.
func compare(official, belay recording) (found []mismatch, observations int) {
	for _, name := range keys(official.Transcripts, belay.Transcripts) {
		a, b := official.Transcripts[name], belay.Transcripts[name]
		for _, key := range keys(a, b) {
			observations += len(a[key])
			walk(key, decode(a[key]), decode(b[key]), func(place string, a, b any) {
				found = append(found, mismatch{name, place, show(a), show(b)})
			})
		}
	}
	return found, observations
}

func keys[M ~map[string]V, V any](a, b M) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

func decode(values []json.RawMessage) any {
	decoded := make([]any, len(values))
	for i, data := range values {
		d := json.NewDecoder(bytes.NewReader(randomID.ReplaceAll(data, []byte("RANDOM"))))
		d.UseNumber()
		if err := d.Decode(&decoded[i]); err != nil {
			panic(err) // the scenario encoded it
		}
	}
	return normalize(decoded)
}

func walk(place string, a, b any, report func(place string, a, b any)) {
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok && sameKind(a, b) {
			for _, key := range keys(a, b) {
				walk(place+"."+key, member(a, key), member(b, key), report)
			}
			return
		}
	case []any:
		if b, ok := b.([]any); ok {
			for i := range max(len(a), len(b)) {
				walk(fmt.Sprintf("%s[%d]", place, i), element(a, i), element(b, i), report)
			}
			return
		}
	case wording:
		if b, ok := b.(wording); ok && a.meaning() == b.meaning() {
			return
		}
	default:
		if a == b {
			return
		}
	}
	report(place, a, b)
}

// sameKind reports whether two objects are alike enough to be compared member
// by member: a failure and a success, or two statuses, are one mismatch.
func sameKind(a, b map[string]any) bool {
	return (a["error"] == nil) == (b["error"] == nil) && a["status"] == b["status"] && a["isError"] == b["isError"]
}

func member(object map[string]any, key string) any {
	if v, ok := object[key]; ok {
		return v
	}
	return absent{}
}

func element(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return absent{}
}

func show(v any) string {
	if v == (absent{}) {
		return "absent"
	}
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err) // it was decoded from JSON
	}
	return strings.TrimSpace(b.String())
}

// wording is the text of an error, which each SDK may choose.
type wording string

var (
	// randomID matches the ids of sessions and streams.
	randomID = regexp.MustCompile(`[A-Z2-7]{26}`)
	// ownError matches the errors of the scenarios, which must arrive unchanged.
	ownError = regexp.MustCompile(`^(calling "[\w/]+": )?(wrapped: )?boom$`)
	// matchedPhrase matches what programs are known to look for in an error.
	matchedPhrase = regexp.MustCompile(`boom|request body exceeds \d+ bytes|^signal: killed$`)
)

// meaning returns the part of w that a program may rely on.
func (w wording) meaning() string {
	switch text := string(w); {
	case ownError.MatchString(text):
		return "exactly " + text
	case strings.Contains(text, "does not support") && strings.Contains(text, "elicitation"):
		return "does not support elicitation"
	default:
		return matchedPhrase.FindString(text)
	}
}

// normalize marks error texts as wording, and blanks the values that the
// protocol calls opaque.
func normalize(v any) any {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			normalize(item)
		}
	case map[string]any:
		markWording(v, "wording")
		if v["code"] != nil {
			markWording(v, "message")
		}
		if content, ok := v["content"].([]any); ok && v["isError"] == true {
			for _, block := range content {
				markWording(block.(map[string]any), "text")
			}
		}
		for key, item := range v {
			if text, ok := item.(string); ok && text != "" && (key == "cursor" || key == "nextCursor") {
				v[key] = "OPAQUE"
			}
			normalize(item)
		}
	}
	return v
}

func markWording(object map[string]any, key string) {
	if text, ok := object[key].(string); ok {
		object[key] = wording(text)
	}
}
