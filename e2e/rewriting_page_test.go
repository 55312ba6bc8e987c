package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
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
		shops := c.newTable(t, tableSpec{name: orders.name + "_shops", dimensions: "title STRING, town STRING", time: "opened LONG"})
		shops.upload(t, "all", []object{{"opened": march1, "title": "north", "town": "Oslo"}, {"opened": march1, "title": "south", "town": "Lima"}})
		towns := c.newTable(t, tableSpec{name: orders.name + "_towns", dimensions: "place STRING, land STRING", time: "founded LONG"})
		towns.upload(t, "all", []object{{"founded": march1, "place": "Oslo", "land": "Norway"}, {"founded": march1, "place": "Lima", "land": "Peru"}})
		r := newTrial(t, orders)
		page := readPage(t)
		must(t, checkAllExamplesMatch(page))
		skipped := 0
		checkPage(t, pageExample, func(match []string) string {
			written := match[0]
			// Each example is a test of its own, so that one that this release cannot run shows as skipped.
			t.Run("", func(t *testing.T) {
				defer func() {
					if t.Skipped() {
						skipped++
					}
				}()
				written = trial{r.decant, t, r.table}.pageExample(match)
			})
			return written
		})
		if examples := len(pageExample.FindAllString(page, -1)); skipped > examples/2 || skipped > 0 && c.release.AtLeast(1, 2) {
			t.Errorf("%d of the %d examples were skipped", skipped, examples)
		}
	})
}

func TestThePageCheckCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	page := readPage(t)
	truth := map[string]string{}
	for _, match := range pageExample.FindAllStringSubmatch(page, -1) {
		truth[match[1]] = match[0]
	}
	check := func(page string) error {
		_, err := rewritePage(page, pageExample, func(match []string) string { return truth[match[1]] })
		return errors.Join(err, checkAllExamplesMatch(page))
	}
	must(t, check(page))
	for name, planted := range map[string]string{
		"a wrong plan":                        strings.Replace(page, "```text\nSPLIT_REWRITE", "```text\nFULL_REWRITE", 1),
		"an example that the pattern misses":  page + "```sql\nSELECT `shop` FROM orders\n```\n",
		"a plan that is apart from its query": page + "As above.\n\n```text\nFORWARD\n```\n",
	} {
		if check(planted) == nil {
			t.Errorf("%s was not caught", name)
		}
	}
}

func readPage(t *testing.T) string {
	page, err := os.ReadFile(rewritingPage)
	must(t, err)
	return string(page)
}

// checkAllExamplesMatch fails if the page has a block of code that no example holds, and so nothing checks.
func checkAllExamplesMatch(page string) error {
	_, rest, found := strings.Cut(pageExample.ReplaceAllString(page, ""), "```")
	return unless(!found, "%s has a block that is not checked: %.200s", rewritingPage, rest)
}

// checkPage fails unless each match on the page is what write gives for it.
func checkPage(t *testing.T, pattern *regexp.Regexp, write func(match []string) string) {
	page := readPage(t)
	if !pattern.MatchString(page) {
		t.Fatalf("nothing in %s matches %v", rewritingPage, pattern)
	}
	written, differences := rewritePage(page, pattern, write)
	switch {
	case *regeneratePage && !t.Failed():
		must(t, os.WriteFile(rewritingPage, []byte(written), 0o600))
	case differences != nil:
		t.Errorf("%v\nTo accept that: go test ./e2e -run TestRewritingPage -regenerate", differences)
	}
}

// rewritePage replaces each match by what write gives for it, and describes those that this changes.
func rewritePage(page string, pattern *regexp.Regexp, write func(match []string) string) (string, error) {
	var differences []error
	written := pattern.ReplaceAllStringFunc(page, func(text string) string {
		want := write(pattern.FindStringSubmatch(text))
		differences = append(differences, unless(text == want, "%s has\n%s\nwant\n%s", rewritingPage, text, want))
		return want
	})
	return written, errors.Join(differences...)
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
	name := r.table.name
	sql := strings.NewReplacer("orders", name, "shops", name+"_shops", "towns", name+"_towns").Replace(match[1])
	if strings.Contains(sql, "useMultistageEngine") || strings.Contains(sql, " JOIN ") {
		r.needs(r.t, 1, 2, "a usable multi-stage engine")
	}
	if view := createdView.FindStringSubmatch(sql); view != nil {
		r.exec(r.t, "%s", sql)
		r.refresh(view[1])
		return match[0]
	}
	options, query, _ := strings.Cut(sql, "SELECT")
	steps := r.exec(r.t, "%sEXPLAIN REWRITE SELECT%s", options, query).ResultTable.Rows
	forwarded := steps[0][0] == "FORWARD"
	r.expect(r.t, fmt.Sprint(steps[0][1]), "%s", sql)
	var plan string
	for i, step := range steps {
		if i == 0 || slices.Contains([]any{"range", "block", "unserved"}, step[0]) || forwarded {
			plan += strings.TrimSpace(fmt.Sprintf("%-13s  %s  %s", step...)) + "\n"
		}
	}
	return fmt.Sprintf("```sql\n%s\n```\n\n```text\n%s```\n", match[1], strings.ReplaceAll(plan, r.table.name, "orders"))
}
