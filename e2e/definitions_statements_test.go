package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"decant/internal/sql"
	"decant/internal/verify/answers"
)

const (
	// spenders stores rows, for its count by segments.
	spenders = "SELECT customer, SUM(amount) AS spent FROM #orders GROUP BY customer HAVING SUM(amount) > 130 AND SEGMENTPARTITIONEDDISTINCTCOUNT(id) > 1"
	byPromo  = "SELECT promo, SUM(amount) AS spent FROM #orders GROUP BY promo"
)

// TestGeneralStatements changes no table, so its parts share them.
func TestGeneralStatements(t *testing.T) {
	t.Parallel()
	broker := newCheckpoint(t, realPinot(t).joinBroker(t))
	s := openShopWith(t, broker.asBroker, "orders", "customers", "promos")
	t.Run("stored rows answer no query", s.testRowsAreNotRewritten)
	for name, test := range map[string]func(*testing.T){
		"refusals": s.testRefusals, "dependencies": s.testDependencies, "indexes": s.testIndexes, "near misses of a split": s.testNearMisses,
		"slices": s.testSlices, "the manual": s.testDefinitionsPage, "replace": func(t *testing.T) { s.testReplace(t, broker) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// store creates a materialized view and waits until it is built.
func (s *shop) store(t *testing.T, name, definition string) *answers.Reply {
	t.Helper()
	reply := s.run(t, "CREATE MATERIALIZED VIEW "+name+" "+definition)
	s.run(t, "REFRESH MATERIALIZED VIEW "+name)
	return reply
}

func (s *shop) text(t *testing.T, statement string) string {
	t.Helper()
	return fmt.Sprint(s.run(t, statement).ResultTable.Rows)
}

func (s *shop) testRowsAreNotRewritten(t *testing.T) {
	if said := fmt.Sprint(s.store(t, "#having", "AS "+spenders).ResultTable.Rows); !strings.Contains(said, "read only by name") {
		t.Errorf("CREATE said %s", said)
	}
	all, _, _ := strings.Cut(s.sql(spenders), " HAVING")
	s.settle(t, "by_name_only", "%s", all)
	var reply struct{ MaterializedView struct{ LastRefreshMs int64 } }
	read := s.run(t, "SELECT * FROM #having")
	if must(t, json.Unmarshal(read.Body, &reply)); reply.MaterializedView.LastRefreshMs == 0 || len(read.ResultTable.Rows) >= 7 {
		t.Errorf("want the time of the refresh, and not all seven customers: %s", read.Body)
	}
	join := "SELECT o.id, m.campaign FROM @orders o JOIN @promos m ON o.promo = m.id"
	miss := "shape_mismatch"
	if !s.release.AtLeast(1, 2) {
		miss = "unsupported_query" // no block is served on that engine
	}
	s.expect(t, miss, "%s", s.sql(multiStage+join))
	if got := s.text(t, "EXPLAIN REWRITE "+join); !strings.Contains(got, "FORWARD join_not_rewritten") {
		t.Errorf("EXPLAIN REWRITE of a join gives %s", got)
	}
}

func (s *shop) testRefusals(t *testing.T) {
	const create, join = "CREATE MATERIALIZED VIEW #refused ", " FROM @orders o JOIN @promos m ON o.promo = m.id"
	for statement, pieces := range map[string]string{
		create + "AS SELECT o.id" + join + " WHERE o.ts = now() - 1000":            "now()|plain view",
		create + "AS SELECT o.id" + join + " WHERE o.ts <> mz_now()":               "now()|plain view",
		create + "AS SELECT id FROM (SELECT id FROM @orders LIMIT 5) AS five":      "LIMIT with no ORDER BY",
		create + "AS SELECT o.id, o.amount + 1" + join:                             "output 2 needs an alias",
		create + "AS SELECT o.nothing" + join:                                      "cannot run|nothing",
		create + "AS SELECT o.id FROM @orders o JOIN @nowhere m ON o.promo = m.id": "#nowhere does not exist",
		create + "AS SELECT id FROM #orders WHERE IN_SUBQUERY(id, 'SELECT 1') = 1": "IN_SUBQUERY|cannot see",
		create + "AS SELECT id FROM #refused":                                      "cannot read itself",
		create + "WITH (ASSERT NOT NULL nothing) AS " + spenders:                   "nothing|no such column",
		create + "IN CLUSTER nowhere AS " + spenders:                               "nowhere",
		create + "PROPERTIES ('bucketTimePeriod' = '1d') AS " + spenders:           "one bucket|not grouped by a step",
		create + "(customer INT, spent LONG) AS " + spenders:                       "use DOUBLE",
		"CREATE VIEW #refused (a) AS SELECT id, promo FROM @orders":                "1 names|2 outputs",
		"CREATE SOURCE clicks FROM KAFKA CONNECTION k (TOPIC 'clicks')":            "REALTIME table",
		"CREATE CONNECTION k TO KAFKA (BROKER 'localhost:9092')":                   "CREATE SINK",
		"SET cluster = analytics":                                                  "IN CLUSTER",
		"CREATE INDEX i ON #orders (promo)":                                        "is a table",
	} {
		s.refuses(t, statement, strings.Split(pieces, "|")...)
	}
	if !s.release.AtLeast(1, 2) { // which would run it as an inner join
		s.refuses(t, create+"AS SELECT o.id, m.campaign FROM @orders o LEFT JOIN @promos m ON o.promo = m.id", "outer joins", "1.2")
		s.refuses(t, create+"AS SELECT toUtf8(campaign) AS raw, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS n FROM #promos GROUP BY raw", "BYTES", "1.2")
	}
	s.wantTraces(t, s.sql("#refused"), 0)
}

func (s *shop) testDependencies(t *testing.T) {
	const upper = "SELECT MAX(spent) AS most, COUNT(*) AS promos FROM #lower"
	s.run(t, "CREATE MATERIALIZED VIEW #lower IN CLUSTER DefaultTenant REFRESH MANUAL AS "+byPromo)
	s.run(t, "CREATE MATERIALIZED VIEW #upper REFRESH MANUAL WITH (ASSERT NOT NULL most) AS "+upper)
	s.run(t, "CREATE VIEW #named AS SELECT id, promo FROM @orders")
	s.run(t, "CREATE VIEW #renamed AS SELECT id FROM #named WHERE promo = 1")
	s.equals(t, "#renamed", multiStage+"SELECT id FROM @orders WHERE promo = 1")

	s.refuses(t, "CREATE OR REPLACE MATERIALIZED VIEW #lower AS SELECT promos AS promo, most AS spent FROM #upper", "cycle")
	s.refuses(t, "CREATE OR REPLACE VIEW #named AS SELECT id, id AS promo FROM #renamed", "cycle")
	s.refuses(t, "CREATE OR REPLACE MATERIALIZED VIEW #lower AS "+spenders, "must keep the INT column promo")
	s.refuses(t, "CREATE OR REPLACE VIEW #named AS SELECT promo FROM @orders", "must keep the INT column id")
	s.run(t, "CREATE OR REPLACE VIEW #named AS SELECT id, promo, amount FROM @orders")
	if s.release.AtLeast(1, 2) {
		s.refuses(t, "CREATE OR REPLACE MATERIALIZED VIEW #lower AS SELECT m.id AS promo, SUM(o.amount) AS spent "+
			"FROM @promos m LEFT JOIN @orders o ON o.promo = m.id GROUP BY 1", "may hold nulls")
	}
	s.refuses(t, "DROP MATERIALIZED VIEW #lower", "view #upper", "CASCADE")
	s.refuses(t, "DROP VIEW #named", "view #renamed", "CASCADE")
	s.refuses(t, "DROP VIEW #lower", "is a materialized view")
	s.refuses(t, "WITH #orders_OFFLINE AS (SELECT 1 AS id) SELECT * FROM #named", "WITH hides")

	shown := []string{"MATERIALIZED VIEW #lower", "MATERIALIZED VIEW #upper", "VIEW #named", "VIEW #renamed"}
	export := func() (script []string) {
		for _, name := range shown {
			script = append(script, s.run(t, "SHOW CREATE "+name).ResultTable.Rows[0][0].(string))
		}
		return script
	}
	script := export()
	s.run(t, "DROP MATERIALIZED VIEW #lower CASCADE")
	s.run(t, "DROP VIEW #named CASCADE")
	s.wantTraces(t, s.sql("#upper"), 0)
	if listed := s.text(t, "SHOW VIEWS"); strings.Contains(listed, s.sql("#renamed")) {
		t.Errorf("CASCADE left %s", listed)
	}
	for _, statement := range script {
		s.run(t, statement)
	}
	if again := export(); !slices.Equal(again, script) || !strings.Contains(script[0], "DefaultTenant") || !strings.Contains(script[1], "ASSERT NOT NULL most") {
		t.Errorf("loaded\n%s\nand got\n%s", script, again)
	}
	s.run(t, "REFRESH MATERIALIZED VIEW #upper") // and so the view under it
	want := s.ask(t, answers.Query{SQL: s.sql(byPromo + " ORDER BY spent DESC")}).ResultTable.Rows
	if got := s.text(t, "SELECT most, promos FROM #upper"); got != fmt.Sprintf("[[%v %d]]", want[0][1], len(want)) {
		t.Errorf("got %s from the sums %v", got, want)
	}
}

func (s *shop) testReplace(t *testing.T, broker *checkpoint) {
	const next = "SELECT promo, SUM(amount) AS spent, SEGMENTPARTITIONEDDISTINCTCOUNT(customer) AS buyers FROM #orders WHERE id <> 54321 GROUP BY promo"
	s.store(t, "#replaced", "AS "+byPromo)
	s.run(t, "CREATE INDEX #kept ON #replaced (promo)")
	s.refuses(t, "CREATE OR REPLACE MATERIALIZED VIEW #replaced AS SELECT promo, CAST(CASE WHEN id = 7 THEN 'x' ELSE '1' END AS INT) AS bad FROM #orders", "not replaced")
	s.equals(t, "#replaced", byPromo)

	building, release := broker.hold(t, func(request passage) bool {
		return strings.Contains(request.sql, "54321") && !strings.Contains(request.sql, "$docId")
	})
	done := make(chan error, 1)
	go func() {
		reply, err := answers.Ask(t.Context(), http.DefaultClient, s.AdminURL+"/sql", answers.Query{SQL: s.sql("CREATE OR REPLACE MATERIALIZED VIEW #replaced AS " + next)})
		if err == nil {
			err = reply.Err()
		}
		done <- err
	}()
	select {
	case <-building:
	case err := <-done:
		t.Fatalf("the statement ended before its build: %v", err)
	}
	s.equals(t, "#replaced", byPromo)
	if listed := s.text(t, "SHOW MATERIALIZED VIEWS"); strings.Count(listed, s.sql("#replaced")) != 1 {
		t.Errorf("while it is being replaced, the views are %s", listed)
	}
	release()
	must(t, <-done)
	s.equals(t, "#replaced", next)
	if got := s.indexesOf(t, "#replaced"); got != "[promo] []" {
		t.Errorf("the new view's indexes are %s", got)
	}
}

// indexesOf gives the inverted and the range indexes in the config of a view's storage.
func (s *shop) indexesOf(t *testing.T, view string) string {
	t.Helper()
	var config struct {
		OFFLINE struct {
			TableIndexConfig struct{ InvertedIndexColumns, RangeIndexColumns []string }
		}
	}
	must(t, json.Unmarshal(s.call(t, http.MethodGet, "/tables/"+s.describe(t, s.sql(view)).Definition.StorageTableName, nil), &config))
	return fmt.Sprint(config.OFFLINE.TableIndexConfig.InvertedIndexColumns, config.OFFLINE.TableIndexConfig.RangeIndexColumns)
}

func (s *shop) testIndexes(t *testing.T) {
	const query = "SELECT customer, product, SUM(amount) AS spent FROM #orders GROUP BY customer, product"
	s.store(t, "#indexed", "AS "+query)
	s.run(t, "CREATE INDEX #by_product ON #indexed (PRODUCT, spent)")
	s.refuses(t, "CREATE INDEX #by_product ON #indexed (customer)", "already exists")
	s.refuses(t, "CREATE INDEX #other ON #indexed (nothing)", "no column nothing")
	eventually(t, func() error {
		storage := s.describe(t, s.sql("#indexed")).Definition.StorageTableName
		plan := fmt.Sprint(s.ask(t, answers.Query{SQL: "EXPLAIN PLAN FOR SELECT customer FROM " + storage + " WHERE product = 2"}).ResultTable.Rows)
		return unless(strings.Contains(plan, "FILTER_INVERTED_INDEX"), "Pinot's plan is %s", plan)
	})
	s.equals(t, "#indexed", query)
	for statement, want := range map[string]string{
		"SHOW INDEXES ON #indexed":      "[[#by_product #indexed product, spent]]",
		"SHOW CREATE INDEX #by_product": "[[CREATE INDEX #by_product ON #indexed (product, spent);]]",
	} {
		if got := s.text(t, statement); got != s.sql(want) {
			t.Errorf("%s gives %s", statement, got)
		}
	}
	before := s.indexesOf(t, "#indexed")
	s.run(t, "DROP INDEX #by_product")
	if after := s.indexesOf(t, "#indexed"); before != "[product] [spent]" || after != "[] []" {
		t.Errorf("Pinot had the indexes %s, and after DROP %s", before, after)
	}
	s.refuses(t, "DROP INDEX #by_product", "does not exist")
}

func (s *shop) testNearMisses(t *testing.T) {
	s.explains(t, "SELECT DATETRUNC('DAY', ts) AS d, SUM(amount) AS s FROM #orders GROUP BY d", "SPLIT_BY_TIME #orders.ts")
	s.explains(t, "SELECT hour(ts) AS h, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS n FROM #orders GROUP BY h", "ONE_BUCKET")
	s.explains(t, "SELECT SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS n FROM #orders", "ONE_BUCKET|aggregate")
	t.Run("joins", func(t *testing.T) {
		s.needs(t, 1, 2, "outer joins")
		const on = " @orders o ON o.promo = m.id"
		for query, want := range map[string]string{
			"SELECT o.id FROM @promos m RIGHT JOIN" + on:                                                      "SPLIT_BY_TIME #orders.ts",
			"SELECT o.id FROM @promos m LEFT JOIN" + on:                                                       "SPLIT_BY_TIME #promos.ts",
			"SELECT o.id FROM @promos m FULL JOIN" + on:                                                       "ONE_BUCKET|outer join",
			"SELECT DATETRUNC('DAY', m.ts) AS d, COUNT(*) AS n FROM @promos m JOIN" + on + " GROUP BY 1":      "SPLIT_BY_TIME #promos.ts",
			"SELECT DATETRUNC('DAY', o.ts) AS d, COUNT(*) AS n FROM @promos m LEFT JOIN" + on + " GROUP BY d": "ONE_BUCKET",
			"SELECT DISTINCT m.campaign FROM @promos m JOIN" + on:                                             "ONE_BUCKET",
			"SELECT id FROM @orders UNION SELECT id FROM @promos":                                             "ONE_BUCKET|several",
		} {
			s.explains(t, query, want)
		}
		if got := s.text(t, "EXPLAIN CREATE MATERIALIZED VIEW #v AS SELECT id FROM @orders WHERE amount > (SELECT AVG(amount) FROM @orders)"); strings.Contains(got, "that it touches") {
			t.Errorf("a table that is read twice must rebuild all: %s", got)
		}
	})
}

// testSlices lowers the size of a reply, so that small results are read as large ones are.
func (s *shop) testSlices(t *testing.T) {
	const small = "PROPERTIES ('maxNumRecordsPerSegment' = '80', 'splitByTime' = 'false') AS "
	const groups = "SELECT id, SUM(amount) AS spent FROM #orders GROUP BY id HAVING SUM(amount) > 9"
	const rows = "SELECT product, " + campaign + " AS campaign, amount FROM #orders"
	s.store(t, "#groups", small+groups)
	s.equals(t, "#groups", groups)
	s.store(t, "#rows", small+rows)
	s.equals(t, "#rows", rows)
	t.Run("joins", func(t *testing.T) {
		s.needs(t, 1, 2, "outer joins")
		const join = "SELECT o.product, m.campaign, o.amount FROM @orders o LEFT JOIN @promos m ON o.promo = m.id"
		s.store(t, "#joined", small+join)
		s.equals(t, "#joined", multiStage+join)
		s.run(t, "CREATE MATERIALIZED VIEW #starved REFRESH MANUAL PROPERTIES ('maxWorkingRows' = '2') AS "+join)
		s.refuses(t, "REFRESH MATERIALIZED VIEW #starved", "maxWorkingRows")
		s.refuses(t, "SELECT * FROM #starved", "could not be built", "maxWorkingRows")
	})
}

// testDefinitionsPage runs the page's examples. A block that needs a newer Pinot says so.
func (s *shop) testDefinitionsPage(t *testing.T) {
	page, err := os.ReadFile("../docs/definitions.md")
	must(t, err)
	rename := strings.NewReplacer("orders", "@orders", "customers", "@customers", "promos", "@promos", "v_", "#v_")
	blocks := pageExample.FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, block := range blocks {
		if strings.Contains(block[1], "-- Pinot 1.2") && !s.release.AtLeast(1, 2) {
			continue
		}
		for statement := range strings.SplitSeq(rename.Replace(block[1]), ";\n") {
			if reply := s.run(t, statement); !sql.KindOf(sql.Parse(statement)).Own && len(reply.ResultTable.Rows) == 0 {
				t.Errorf("%s gives no rows", statement)
			}
		}
	}
}
