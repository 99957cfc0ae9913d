package main

import (
	"os"
	"strings"
	"testing"
)

func TestReadmeHasTheTable(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	columns, err := measure(nil)
	if err != nil {
		t.Fatal(err)
	}
	if want := table(columns); !strings.Contains(string(readme), "\n\n"+want+"\n") {
		t.Errorf("README.md does not have this table:\n\n%s%s", want, evidence(columns))
	}
	for _, f := range columns[len(columns)-1].findings {
		if f.Shown {
			t.Errorf("Belay has a fault: %+v", f)
		}
	}
}
