package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"decant/internal/reason"
)

var regeneratePage = flag.Bool("regenerate", false, "write the plans and the reasons in docs/rewriting.md again")

const rewritingPage = "../docs/rewriting.md"

var (
	pageReasons = regexp.MustCompile(`(?m)^\| Reason \| Meaning \| Remedy \|\n(\|.*\n)*`)
	// pageExample matches a statement, and the plan after it if it is a query.
	pageExample = regexp.MustCompile("```sql\n([^`]*)\n```\n(\n```text\n[^`]*```\n)?")
)

func TestRewritingPage(t *testing.T) {
	t.Parallel()
	t.Run("reasons", func(t *testing.T) {
		table := "| Reason | Meaning | Remedy |\n|---|---|---|\n"
		for _, entry := range reason.All {
			table += fmt.Sprintf("| `%s` | %s | %s |\n", entry.Code, entry.Meaning, entry.Remedy)
		}
		checkPage(t, pageReasons, func([]string) string { return table })
	})
	t.Run("examples", func(t *testing.T) {
		c := realPinot(t)
		orders := c.newTable(t, tableSpec{
			name: unique("orders"), dimensions: "shop STRING, channel STRING, buyer STRING", metrics: "amount INT", time: "ts TIMESTAMP",
		})
		orders.upload(t, "march", pageOrders())
		r := newTrial(t, orders)
		checkPage(t, pageExample, r.pageExample)
	})
}

// checkPage fails unless each match on the page is what write gives for it.
func checkPage(t *testing.T, pattern *regexp.Regexp, write func(match []string) string) {
	page, err := os.ReadFile(rewritingPage)
	must(t, err)
	if !pattern.Match(page) {
		t.Fatalf("nothing in %s matches %v", rewritingPage, pattern)
	}
	written := pattern.ReplaceAllStringFunc(string(page), func(text string) string {
		want := write(pattern.FindStringSubmatch(text))
		if text != want && !*regeneratePage {
			t.Errorf("%s has\n%s\nwant\n%s\nTo accept that: go test ./e2e -run TestRewritingPage -regenerate", rewritingPage, text, want)
		}
		return want
	})
	if *regeneratePage && !t.Failed() {
		must(t, os.WriteFile(rewritingPage, []byte(written), 0o600))
	}
}

func pageOrders() []object {
	random := rand.New(rand.NewPCG(2, 3))
	rows := make([]object, 5000)
	for i := range rows {
		rows[i] = object{
			"ts": march1 + day + random.Int64N(4*day), "shop": []string{"north", "south"}[random.IntN(2)],
			"channel": []string{"web", "till"}[random.IntN(2)], "buyer": fmt.Sprint("buyer", random.IntN(5000)), "amount": random.IntN(1000),
		}
	}
	return rows
}

// pageExample builds a view, or checks a query's answer and writes it with its plan.
func (r trial) pageExample(match []string) string {
	sql := strings.ReplaceAll(match[1], "orders", r.table.name)
	if view := createdView.FindStringSubmatch(sql); view != nil {
		r.exec(r.t, "%s", sql)
		r.refresh(view[1])
		return match[0]
	}
	if strings.Contains(sql, "useMultistageEngine") && !r.release.AtLeast(1, 2) {
		return match[0]
	}
	options, query, _ := strings.Cut(sql, "SELECT")
	steps := r.exec(r.t, "%sEXPLAIN REWRITE SELECT%s", options, query).ResultTable.Rows
	forwarded := steps[0][0] == "FORWARD"
	r.expect(r.t, fmt.Sprint(steps[0][1]), "%s", sql)
	var plan string
	for i, step := range steps {
		if i == 0 || step[0] == "range" || forwarded {
			plan += strings.TrimSpace(fmt.Sprintf("%-13s  %s  %s", step...)) + "\n"
		}
	}
	return fmt.Sprintf("```sql\n%s\n```\n\n```text\n%s```\n", match[1], strings.ReplaceAll(plan, r.table.name, "orders"))
}
