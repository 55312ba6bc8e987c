package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/console"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// suggestion is a row of SUGGEST MATERIALIZED VIEWS.
type suggestion struct{ statement, view, estimate, shapes string }

// suggest leaves out the rows for shapes that no view is proposed for.
func (d *decant) suggest(t testing.TB) []suggestion {
	t.Helper()
	return slices.DeleteFunc(d.suggestAll(t), suggestion.unserved)
}

func (s suggestion) unserved() bool { return strings.HasPrefix(s.estimate, "No view for") }

func (d *decant) suggestAll(t testing.TB) (rows []suggestion) {
	t.Helper()
	reply := d.query(t, answers.Query{SQL: "SUGGEST MATERIALIZED VIEWS"})
	must(t, reply.Err())
	for _, row := range reply.ResultTable.Rows {
		rows = append(rows, suggestion{row[0].(string), row[1].(string), row[2].(string), row[3].(string)})
	}
	return rows
}

// loggedShape is an entry of GET /decant/api/queries.
type loggedShape struct {
	Text  string
	Count int
}

func (d *decant) shapes(t testing.TB, header http.Header) []loggedShape {
	t.Helper()
	status, body := send(t, http.MethodGet, d.AdminURL+"/decant/api/queries", header, nil)
	var reply struct{ Shapes []loggedShape }
	if err := json.Unmarshal(body, &reply); err != nil || status != http.StatusOK {
		t.Fatalf("HTTP %d: %s", status, body)
	}
	return reply.Shapes
}

// awaitCounted waits until Decant has logged that many queries, which it does after their replies.
func (d *decant) awaitCounted(t testing.TB, want int) {
	t.Helper()
	eventually(t, func() error {
		got := 0
		for _, shape := range d.shapes(t, d.header) {
			got += shape.Count
		}
		return unless(got == want, "%d queries are logged, want %d", got, want)
	})
}

func (c *cluster) advise(t testing.TB, file string) (script, status string) {
	t.Helper()
	cluster, err := app.Defaults(c.controller).Cluster()
	must(t, err)
	var out, said strings.Builder
	must(t, console.Advise(t.Context(), console.AdviseConfig{Files: []string{file}, Out: &out, Status: &said}, cluster))
	return out.String(), said.String()
}

func TestAdvisorOnSuperset(t *testing.T) {
	t.Parallel()
	c, name := realPinot(t), unique("cdr")
	corpusTable(t, c, name, "LONG")
	corpusTable(t, c, name+"_t", "TIMESTAMP")
	text, err := os.ReadFile("testdata/clients/superset.sql")
	must(t, err)
	file := filepath.Join(t.TempDir(), "superset.sql")
	must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), "cdr", name)), 0o600))
	script := readScript(t, file)

	d, askPinot := c.startDecant(t), func(sql string) *answers.Reply { return c.ask(t, answers.Query{SQL: sql}) }
	askDecant := func(sql string) *answers.Reply { return d.query(t, answers.Query{SQL: sql}) }
	// A broker checks no rights for a query that it answers alone, such as SELECT 1, so those are not logged.
	reachedServers := 0
	for _, s := range script {
		var stats pinot.Stats
		_ = json.Unmarshal(askDecant(s.sql).Body, &stats) // old brokers refuse some queries with a page of HTML
		if stats.ServersQueried > 0 || stats.SegmentsQueried > 0 {
			reachedServers++
		}
	}
	if reachedServers*100 < len(script)*80 {
		t.Fatalf("only %d of %d queries reached a server", reachedServers, len(script))
	}
	d.awaitCounted(t, reachedServers)
	d.restart(t)
	proposals := d.suggest(t)
	if len(proposals) == 0 || len(proposals) > 8 {
		t.Fatalf("want a few proposals, got %v", proposals)
	}
	fromFile, status := c.advise(t, file)
	wantPhrases(t, status, fmt.Sprintf("Read %d queries", len(script)))
	var views []scripted
	for _, p := range proposals {
		t.Logf("%s\n%s", p.estimate, p.statement)
		wantPhrases(t, fromFile, p.statement+";")
		views = append(views, scripted{sql: p.statement})
	}
	d.buildScript(t, views)

	// A statement counts unless Decant forwards it whatever the views are.
	var servable, served int
	for _, s := range script {
		if outcome := s.expected(false, !c.release.AtLeast(1, 2)); !strings.HasPrefix(outcome, "view=") && outcome != "not_worthwhile" {
			continue
		}
		servable++
		if reply := askDecant(s.sql); reply.Rewritten() {
			served++
			s.check(t, reply.Result(), askDecant, askPinot)
		} else {
			t.Logf("%s: %s", s.name, reply.Result())
		}
	}
	if t.Logf("%d views serve %d of %d statements", len(proposals), served, servable); served*100 < servable*80 {
		t.Error("want at least 80%")
	}
	for _, p := range proposals {
		checkEstimate(t, d, p)
	}
	for _, again := range d.suggest(t) {
		if slices.ContainsFunc(proposals, func(p suggestion) bool { return again.statement != "" && p.shapes == again.shapes }) {
			t.Errorf("a view is proposed for shapes that have one: %v", again)
		}
	}
}

// checkEstimate compares a proposal's size with that of the view as it was built.
func checkEstimate(t *testing.T, d *decant, p suggestion) {
	var estimated, built int64
	_, size, _ := strings.Cut(strings.ReplaceAll(p.estimate, ",", ""), "about ")
	_, err := fmt.Sscan(size, &estimated)
	must(t, err)
	for _, bucket := range d.describe(t, p.view).Runtime.Partitions {
		built += bucket.Rows
	}
	if estimated*10 < built*9 || estimated*10 > built*11 {
		t.Errorf("view %s has %d rows, and the estimate was %d", p.view, built, estimated)
	}
}

func TestAdvisorsJudgement(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "k STRING, id STRING, day_start INT", metrics: "n INT", time: "at LONG 1:SECONDS:EPOCH"})
	var rows []object
	for i := range int64(3000) {
		rows = append(rows, object{"k": fmt.Sprint("k", i%3), "id": fmt.Sprint("id", i), "day_start": i % 2, "n": i, "at": (day0 + i*60_000) / 1000})
	}
	events.upload(t, "only", rows)
	d, asked := c.startDecant(t), 0
	ask := func(result, format string, args ...any) {
		t.Helper()
		d.expect(t, result, strings.ReplaceAll(format, "@", events.name), args...)
		asked++
	}
	lastHours := func(result string) {
		ask(result, `SELECT k, SUM(n) FROM @ WHERE day_start = 1 AND "at" >= %d AND "at" < %d GROUP BY k`, (day0+hour)/1000+7, (day0+9*hour)/1000)
	}

	ask("no_view", "SELECT id, SUM(n) FROM @ WHERE k <> 'a secret' GROUP BY id ORDER BY id LIMIT 5")
	d.awaitCounted(t, asked)
	if got := d.suggest(t); len(got) > 0 {
		t.Errorf("a view as large as the table is proposed: %v", got)
	}

	lastHours("no_view")
	d.awaitCounted(t, asked)
	got := d.suggest(t)
	if len(got) != 1 || !strings.Contains(got[0].view, "_hourly_") {
		t.Fatalf("want a view whose grain fits into eight hours, got %v", got)
	}
	d.buildScript(t, []scripted{{sql: got[0].statement}})
	idle := d.build(t, "AS SELECT MAX(n) AS most FROM %s", events.name)
	for range 20 {
		lastHours("view=" + got[0].view)
	}
	d.awaitCounted(t, asked)
	if got = d.suggest(t); len(got) != 1 || got[0].view != idle || got[0].statement != "" || !strings.HasPrefix(got[0].estimate, "Unused") {
		t.Errorf("want only %s, as unused; got %v", idle, got)
	}

	d.restart(t)
	saved, err := os.ReadFile(filepath.Join(d.config.DataDir, "traffic.json"))
	must(t, err)
	if !strings.Contains(string(saved), "GROUP BY id") || strings.Contains(string(saved), "secret") {
		t.Errorf("want the shapes without their values, got %s", saved)
	}
}

func TestAdvisorFollowsTheEngineAndNullHandling(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine, and null handling")
	shop, d := c.newShop(t, "", 2), c.startDecant(t)
	queries := []answers.Query{
		{SQL: fmt.Sprintf("SELECT city, MAX(amount) FROM (SELECT * FROM %s WHERE ts >= %d) GROUP BY city", shop.name, day0), Options: multiStageOption},
		{SQL: fmt.Sprintf("SELECT city, AVG(amount) FROM %s GROUP BY city", shop.name), Options: "enableNullHandling=true"},
	}
	for _, query := range queries {
		must(t, d.query(t, query).Err())
	}
	d.awaitCounted(t, len(queries))
	for _, p := range d.suggest(t) {
		d.buildScript(t, []scripted{{sql: p.statement}})
	}
	for _, query := range queries {
		_, err := d.outcome(t, query, rewritten)
		must(t, err)
	}
}
