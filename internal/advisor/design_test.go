package advisor

import (
	"slices"
	"testing"

	"decant/internal/pinot"
)

func TestADesignCoversWhatItCanBeRolledUpTo(t *testing.T) {
	p := newProfile(t)
	designFor := func(query string) design { return needFor(t, p, query).designs[0] }
	sums := designFor("SELECT city, SUM(amount) FROM sales GROUP BY city")
	for query, covered := range map[string]bool{
		"SELECT SUM(amount) FROM sales":                                        true,
		"SELECT city, COUNT(*) FROM sales GROUP BY city":                       true,
		"SELECT city, MAX(amount) FROM sales GROUP BY city":                    false,
		"SELECT shop, SUM(amount) FROM sales GROUP BY shop":                    false,
		"SELECT DATETRUNC('HOUR', ts) AS h, SUM(amount) FROM sales GROUP BY h": false,
	} {
		other := designFor(query)
		if sums.covers(other) != covered {
			t.Errorf("%s: want covered to be %v", query, covered)
		}
		both := sums.union(other)
		if !both.covers(sums) || !both.covers(other) {
			t.Errorf("%s: the union lacks something", query)
		}
		if sums.covers(both) != covered {
			t.Errorf("%s: the union must add to the design just when the query needs more", query)
		}
	}
}

func TestAProposedNameIsNotTaken(t *testing.T) {
	p := newProfile(t)
	d := needFor(t, p, "SELECT city, SUM(amount) FROM sales GROUP BY city").designs[0]
	taken := []pinot.TableName{"sales_daily_by_city", "sales_daily_by_city_2"}
	got := p.nameOf(d, func(name pinot.TableName) bool { return slices.Contains(taken, name) })
	if got != "sales_daily_by_city_3" {
		t.Errorf("got %s", got)
	}
}
