package rel

import (
	"reflect"
	"strings"
	"testing"

	"decant/internal/local/recorded"
	"decant/internal/sql"
)

func TestMain(m *testing.M) { recorded.Main(m) }

var singleStage, multiStage = recorded.Engine{}, recorded.Engine{MultiStage: true}

func bind(t *testing.T, engine recorded.Engine, text string) (*Block, error) {
	t.Helper()
	script, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return Bind(script.Query(), recorded.Table, Dialect{Profile: engine.Profile(), IgnoresCase: true})
}

// spelledOut is a block as a query with no alias, position or subquery.
func spelledOut(q *Block) string {
	s := &sql.Select{From: recorded.Table.Name.Source(), Where: q.Filter, Having: q.Having, OrderBy: q.OrderBy, Limit: q.Limit, Offset: q.Offset}
	for _, output := range q.Outputs {
		s.Items = append(s.Items, sql.SelectItem{Expr: output.Expr})
	}
	if !q.Selection {
		s.GroupBy = q.Keys
	}
	return s.String()
}

func TestABoundQueryMeansWhatPinotTakesItFor(t *testing.T) {
	both := []string{
		"SELECT city AS place, SUM(n) AS total FROM recorded GROUP BY place HAVING total > 0 ORDER BY total DESC",
		"SELECT UPPER(CITY), COUNT(*) FROM recorded GROUP BY 1 ORDER BY 2, 1 LIMIT 3",
		"SELECT DISTINCT city, paid FROM recorded WHERE recorded.n > 1 ORDER BY city, paid",
		"SELECT city FROM recorded GROUP BY city, city ORDER BY city",
		"SELECT id AS n, city FROM recorded WHERE n > 3 ORDER BY n DESC",
	}
	for engine, own := range map[recorded.Engine][]string{
		singleStage: {
			`SELECT COUNT("*") FROM recorded`,
			"SELECT LENGTH(note) AS n, COUNT(*) FROM recorded GROUP BY n ORDER BY 1",
		},
		multiStage: {
			"SELECT r.city, SUM(n) AS total FROM recorded AS r GROUP BY r.city ORDER BY TOTAL",
			"SELECT c, SUM(twice) FROM (SELECT city AS c, n * 2 AS twice FROM recorded WHERE paid) WHERE twice > 2 GROUP BY c ORDER BY c",
			"WITH g AS (SELECT city, paid, COUNT(*) AS k, MAX(n) AS top FROM recorded GROUP BY 1, 2) SELECT city, SUM(k), MAX(top) FROM g GROUP BY 1 ORDER BY 1",
			"SELECT SUM(n) FROM (SELECT * FROM recorded WHERE id > 2) HAVING SUM(n) > 100",
		},
	} {
		for _, query := range append(own, both...) {
			t.Run(engine.String()+"/"+query, func(t *testing.T) {
				bound, err := bind(t, engine, query)
				if err != nil {
					t.Fatal(err)
				}
				if got, want := engine.Rows(t, spelledOut(bound)), engine.Rows(t, query); !reflect.DeepEqual(got, want) {
					t.Errorf("%s gives %v, want %v", spelledOut(bound), got, want)
				}
			})
		}
	}
}

func TestWhatPinotRefusesDoesNotBind(t *testing.T) {
	for engine, queries := range map[recorded.Engine][]string{
		singleStage: {
			"SELECT r.city FROM recorded AS r", "SELECT missing FROM recorded",
			"SELECT SUM(MAX(n)) FROM recorded", "SELECT DISTINCT city FROM recorded ORDER BY n",
		},
		multiStage: {
			"SELECT recorded.city FROM recorded AS r", "SELECT n FROM (SELECT city FROM recorded)",
			"SELECT city FROM recorded WHERE SUM(n) > 0", "SELECT city FROM recorded ORDER BY 2",
		},
	} {
		for _, query := range queries {
			if engine.Try(t, query) != nil {
				t.Errorf("%v: Pinot runs %s", engine, query)
			}
			if bound, err := bind(t, engine, query); err == nil {
				t.Errorf("%v: %s binds as %s", engine, query, spelledOut(bound))
			}
		}
	}
}

func TestWhatCannotBeMergedDoesNotBind(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT AVG(s) FROM (SELECT SUM(n) AS s FROM recorded GROUP BY city)": "only a SUM of sums",
		"SELECT MAX(s) FROM (SELECT MIN(n) AS s FROM recorded GROUP BY city)": "only a SUM of sums",
		"SELECT SUM(n) FROM (SELECT n FROM recorded LIMIT 3)":                 "may only project",
		"SELECT LENGTH(note) AS n, COUNT(*) FROM recorded GROUP BY n":         "both an alias and a column",
		"SELECT now(), COUNT(*) FROM recorded":                                "changes with the clock",
		"SELECT IDSET(n) FROM recorded":                                       "depend on the order of merging",
	} {
		if _, err := bind(t, multiStage, query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", query, err, want)
		}
	}
}

func TestWhatPinotAnswersOddlyDoesNotBind(t *testing.T) {
	for _, query := range []string{"SELECT city FROM recorded GROUP BY city, paid", "SELECT SUM(n) FROM recorded HAVING SUM(n) > 100"} {
		if odd, right := singleStage.Ask(t, query).Len(), multiStage.Ask(t, query).Len(); odd == right {
			t.Errorf("both engines give %d rows for %s", odd, query)
		}
		if bound, err := bind(t, singleStage, query); err == nil {
			t.Errorf("%s binds as %s", query, spelledOut(bound))
		}
	}
}
