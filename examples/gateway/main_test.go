package main

import (
	"log/slog"
	"strings"
	"testing"
)

func TestServesWhatIsUpAndAllowed(t *testing.T) {
	var out, logged strings.Builder
	if err := run(t.Context(), &out, slog.New(slog.NewTextHandler(&logged, nil))); err != nil {
		t.Fatal(err)
	}
	const want = `tool: weather_forecast
tool: notes_add
weather_forecast: Rain.
asked: What is the note's title?
notes_add: Added "Umbrella".
notes_erase failed: calling "tools/call": unknown tool "notes_erase"
mail_send failed: calling "tools/call": upstream "mail" is unavailable
`
	if out.String() != want {
		t.Errorf("printed:\n%s\nwant:\n%s", out.String(), want)
	}
	if !strings.Contains(logged.String(), "down for maintenance") {
		t.Errorf("the log does not say why mail is down:\n%s", logged.String())
	}
}
