package aggregate

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var regenerate = flag.Bool("regenerate", false, "rewrite the manual's tables of aggregates")

// The file has the names in Pinot's AggregationFunctionType.
func TestEachOfPinotsAggregatesIsServedOrHasAReason(t *testing.T) {
	text, err := os.ReadFile("testdata/functions-1.5.1.txt")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range Entries() {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	if want := strings.Fields(string(text)); !slices.Equal(names, want) {
		t.Errorf("got  %v\nwant %v", names, want)
	}
}

func TestManualListsTheAggregates(t *testing.T) {
	const page = "../../docs/aggregates.md"
	served := "| Function | What a view stores | Remarks |\n|---|---|---|\n"
	refused := "| Function | Why no view gives it |\n|---|---|\n"
	for _, entry := range Entries() {
		if entry.Stored == "" {
			refused += fmt.Sprintf("| `%s` | %s |\n", entry.Name, entry.Remark)
		} else {
			served += fmt.Sprintf("| `%s` | %s | %s |\n", entry.Name, entry.Stored, entry.Remark)
		}
	}
	tables := "<!-- aggregates -->\n" + served + "\n" + refused
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`(?s)(<!-- aggregates -->.*)<!-- end of aggregates -->`).FindSubmatch(text)[1]
	switch {
	case *regenerate:
		err = os.WriteFile(page, []byte(strings.Replace(string(text), string(listed), tables, 1)), 0o644)
	case string(listed) != tables:
		err = fmt.Errorf("%s is out of date; run go test ./internal/aggregate -regenerate", page)
	}
	if err != nil {
		t.Fatal(err)
	}
}
