package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// TestSingleStageBlocks covers the forms that every release runs.
func TestSingleStageBlocks(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	visits := c.newTable(t, tableSpec{dimensions: "shop INT", metrics: "spent INT"})
	var rows []object
	for i := range int64(600) {
		shop := i % 4
		if (i/100+shop)%3 != 0 { // so that each shop has days with no visit
			rows = append(rows, object{"ts": day0 + i/100*day + i, "shop": shop, "spent": i % 17})
		}
	}
	visits.upload(t, "week", rows)
	shops := c.newTable(t, tableSpec{dimensions: "id INT, town STRING", edit: func(schema, config object) {
		schema["primaryKeyColumns"] = []string{"id"}
		config["isDimTable"] = true
		config["quota"] = object{"storage": "10M"}
		config["ingestionConfig"] = object{"batchIngestionConfig": object{"segmentIngestionType": "REFRESH", "segmentIngestionFrequency": "DAILY"}}
	}})
	shops.upload(t, "all", []object{{"ts": day0, "id": 1, "town": "Lima"}, {"ts": day0, "id": 2, "town": "Oslo"}})
	r := trial{c.startDecant(t, func(config *app.Config) { config.Memory = 16 << 20 }), t, visits}
	daily := r.view("REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '7d') AS SELECT DATETRUNC('DAY', ts) AS day_start, shop, SUM(spent) AS total, MAX(spent) AS most FROM $t GROUP BY 1, 2")

	// A lookup is applied to the view's key, and follows a replaced dimension.
	byTown := fmt.Sprintf("SELECT lookUp('%s', 'town', 'id', shop) AS town, SUM(spent) FROM $t WHERE ts >= %d AND ts < %d GROUP BY town", shops.name, day0, day0+5*day)
	for range 3 { // memory would remember any other expression from the second time on
		r.soonGives(daily, "%s", byTown)
	}
	shops.upload(t, "all", []object{{"ts": day0, "id": 1, "town": "Bern"}, {"ts": day0, "id": 2, "town": "Bern"}, {"ts": day0, "id": 3, "town": "Lima"}})
	eventually(t, func() error {
		got, err := r.outcome(t, answers.Query{SQL: r.fill("%s", byTown)}, daily)
		return cmp.Or(err, unless(strings.Contains(string(got.Body), "Bern"), "the lookup has the old towns: %s", got.Body))
	})

	// A view of the view answers for whole weeks, and the view below it for anything finer.
	weekly := r.view("REFRESH MANUAL AS SELECT DATETRUNC('WEEK', day_start) AS week_start, SUM(total) AS all_spent FROM %s GROUP BY 1", daily)
	r.soonGives("FULL_REWRITE; view="+weekly, "SELECT SUM(spent) FROM $t WHERE ts >= %d", day0)
	r.gives(daily, "SELECT SUM(spent) FROM $t WHERE ts >= %d", day0+day)
	r.gives(daily, "SELECT SUM(spent), COUNT(*) FROM $t WHERE ts >= %d", day0)

	const millis = "'1:MILLISECONDS:EPOCH'"
	filled := func(measure string) string {
		return fmt.Sprintf("SELECT GAPFILL(d, %s, '%d', '%d', '1:DAYS', FILL(v, 'FILL_PREVIOUS_VALUE'), TIMESERIESON(shop)) AS d, shop, v FROM "+
			"(SELECT DATETIMECONVERT(ts, %[1]s, %[1]s, '1:DAYS') AS d, shop, %[4]s AS v FROM $t WHERE ts >= %[2]d GROUP BY d, shop ORDER BY d, shop LIMIT 1000) LIMIT 1000",
			millis, day0, day0+8*day, measure)
	}
	for _, measure := range []string{"SUM(spent)", "MAX(spent)", "AVG(spent)"} {
		r.gives("FULL_REWRITE; view="+daily, "%s", filled(measure))
	}
	counted := "unsupported_function"
	if c.release.AtLeast(1, 5) {
		counted = daily
	}
	r.gives(counted, "%s", filled("COUNT(*)"))

	// Neither can be served while the view lacks a segment.
	visits.upload(t, "late", []object{{"ts": day0 + day, "shop": 1, "spent": 1000}})
	r.soonGives("no_valid_buckets", "%s", filled("SUM(spent)"))
	r.gives("SPLIT_REWRITE; view="+daily, "SELECT SUM(spent) FROM $t WHERE ts >= %d", day0)
}

// TestAJoinNeedsTheRightToEveryTable has the broker refuse one caller the table of items.
func TestAJoinNeedsTheRightToEveryTable(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine")
	s := newStar(t, c, unique("s"), 1, dice{rand.New(rand.NewPCG(1, 1))})
	broker := newWiretap(t, c.broker, func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // a failure shows in the reply
		r.Body = io.NopCloser(bytes.NewReader(body))
		refused := r.Header.Get(tapHeader) == "outsider" && bytes.Contains(body, []byte(s.items.name))
		if refused {
			http.Error(w, "denied", http.StatusForbidden)
		}
		return refused
	})
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{broker.URL} })
	view := d.build(t, "%s", s.fill("AS SELECT kind, paid, SUM(qty) AS sold FROM @sales JOIN @items ON item = label GROUP BY 1, 2"))
	joined := multiStage + s.fill("SELECT paid, SUM(qty) FROM @sales JOIN @items ON item = label GROUP BY 1")
	alone := multiStage + s.fill("SELECT paid, SUM(qty) FROM @sales GROUP BY 1")
	d.settle(t, view, "%s", joined)
	d.expect(t, view, "%s", alone)

	outsider := http.Header{tapHeader: {"outsider"}}
	if got := d.query(t, answers.Query{SQL: joined, Header: outsider}); got.Status != http.StatusForbidden || got.Result() != "access_denied" {
		t.Errorf("the join gives %s with HTTP %d", got.Result(), got.Status)
	}
	if got := d.query(t, answers.Query{SQL: alone, Header: outsider}); got.Err() != nil || got.Rewritten() {
		t.Errorf("the query of the fact table gives %s, %v", got.Result(), got.Err())
	}
	for _, query := range []string{joined, alone} {
		got := d.query(t, answers.Query{SQL: strings.Replace(query, "SELECT", "EXPLAIN REWRITE SELECT", 1), Header: outsider})
		if bytes.Contains(got.Body, []byte(view)) {
			t.Errorf("EXPLAIN names the view: %s", got.Body)
		}
	}
}
