package rel_test

import (
	"strings"
	"testing"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/rel"
	"decant/internal/sql"
)

func TestSplitCore(t *testing.T) {
	table := &pinot.Table{Name: "t", Schema: pinot.Schema{Dimensions: []pinot.Field{{Name: "k", Type: pinot.String}, {Name: "x", Type: pinot.Int}}}}
	// Each gives the core and the outer query, or a piece of the refusal.
	for query, want := range map[string]string{
		"SELECT k, SUM(x) / COUNT(*) AS m FROM t WHERE x > 0 GROUP BY 1 HAVING m > 2 ORDER BY m DESC, MAX(x) LIMIT 3": "" +
			"SELECT k AS c0, SUM(x) AS c1, COUNT(*) AS c2, MAX(x) AS c3 FROM t WHERE x > 0 GROUP BY k | " +
			"SELECT c0 AS k, c1 / c2 AS m FROM c WHERE c1 / c2 > 2 ORDER BY m DESC, c3 LIMIT 3",
		"SELECT upper(a.K) AS u, SUM(SUM(x)) OVER (ORDER BY k) AS s, COUNT(*) OVER () AS n FROM t AS a GROUP BY k": "" +
			"SELECT k AS c0, SUM(x) AS c1, COUNT(*) AS c2 FROM t AS a GROUP BY k | " +
			"SELECT upper(c0) AS u, SUM(c1) OVER (ORDER BY c0) AS s, COUNT(*) OVER () AS n FROM c",
		"WITH g AS (SELECT SUM(x) AS s FROM t GROUP BY k) SELECT MAX(s) FROM g": "" +
			"SELECT k AS c0, SUM(x) AS c1, COUNT(*) AS c2 FROM t GROUP BY k | WITH g AS (SELECT c1 AS s FROM c) SELECT MAX(s) FROM g",
		"SELECT k, SUM(x) OVER () FROM t":                         "does not group",
		"SELECT a.k FROM t a JOIN t b ON a.k = b.k GROUP BY a.k":  "does not group",
		"SELECT x, IDSET(x) FROM t GROUP BY x":                    "IDSET gives the bytes",
		"SELECT x FROM t GROUP BY k":                              "neither a key nor an aggregate",
		"SELECT k, SUM(x) AS x FROM t GROUP BY k HAVING x > 1":    "both an alias and a column",
		"SELECT k, COUNT(*) FROM t GROUP BY ROLLUP(k)":            "not an expression of one row",
		"SELECT k FROM t GROUP BY k HAVING COUNT(*) > (SELECT 1)": "neither a key nor an aggregate",
	} {
		parsed, err := sql.ParseDefinition(query)
		if err != nil {
			t.Fatal(err)
		}
		before := parsed.Query.String()
		split, err := rel.SplitCore(parsed.Query, table, rel.Dialect{Profile: quirk.ProfileOf(quirk.Release{Major: 1, Minor: 5}, true), IgnoresCase: true}, "c")
		switch {
		case err != nil && !strings.Contains(err.Error(), want):
			t.Errorf("%s\ngot  %v\nwant %s", query, err, want)
		case err == nil && split.Core.String()+" | "+split.Outer.String() != want:
			t.Errorf("%s\ngot  %v | %v\nwant %s", query, split.Core, split.Outer, want)
		case parsed.Query.String() != before:
			t.Errorf("%s was changed to %v", query, parsed.Query)
		}
	}
}
