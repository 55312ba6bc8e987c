package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"decant/internal/sql"
)

// manualExample matches a block of SQL, the argument of decant sql, or the UI's example.
var manualExample = regexp.MustCompile("(?m)^```sql\n([^`]*)```|^decant sql \"([^\"]*)\"|^const example = `([^`]*)`")

// examplesIn leaves out summaries of syntax, which have brackets or dots for what may vary.
func examplesIn(t *testing.T, page string, renames *strings.Replacer) (examples []string) {
	text, err := os.ReadFile(filepath.Join("..", page))
	must(t, err)
	for _, match := range manualExample.FindAllStringSubmatch(renames.Replace(string(text)), -1) {
		if example := strings.Join(match[1:], ""); !strings.Contains(example, " [") && !strings.Contains(example, "...") {
			examples = append(examples, strings.TrimSpace(example))
		}
	}
	if len(examples) == 0 {
		t.Fatalf("%s has no example", page)
	}
	return examples
}

// TestManualExamples runs the SQL of the pages that have no test of their own.
func TestManualExamples(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	orders := c.newTable(t, tableSpec{
		name: unique("orders"), dimensions: "shop STRING, channel STRING, buyer STRING", metrics: "amount INT", time: "ts TIMESTAMP",
	})
	orders.upload(t, "march", pageOrders())
	events, d := c.newKeptTable(t, 1), c.startDecant(t)
	renames := strings.NewReplacer("FROM orders", "FROM "+orders.name, "VIEW orders", "VIEW "+orders.name, "cdr_events", events.name)

	for _, page := range []string{"README.md", "docs/advisor.md", "web/ui/views.js"} {
		for _, example := range examplesIn(t, page, renames) {
			for statement := range strings.SplitSeq(strings.TrimSuffix(example, ";"), ";\n") {
				if sql.KindOf(sql.Parse(statement)).Own {
					d.exec(t, "%s", statement)
				} else {
					d.expect(t, "", "%s", statement)
				}
			}
		}
	}

	examples, file := examplesIn(t, "docs/advisor.md", renames), filepath.Join(t.TempDir(), "dashboard.sql")
	must(t, os.WriteFile(file, []byte(examples[1]), 0o600))
	script, status := c.advise(t, file)
	wantPhrases(t, script+status, examples[2], "1 view would serve 2 of the 3")
}
