package e2e

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

const (
	quickQueries, quickWorlds = 480, 4
	queriesPerWorld           = 1400 // in a longer run
	queriesAtOnce             = 3
)

// memorySizes hold no part, every part, and so few that they push each other out.
var memorySizes = []app.Size{0, 64 << 20, 64 << 20, 256 << 10, 0}

// differential is one run of TestDifferential.
type differential struct {
	*cluster
	seed    uint64
	queries int
	score   *score
}

// TestDifferential asks random queries about random tables of Decant and of the broker,
// while random views are unbuilt, built, half stale and refreshed, and while the tables'
// random settings are edited and then take effect in a reload. DECANT_SEED and
// DECANT_DIFFERENTIAL_QUERIES set the seed and the size. With -v it logs each miss.
func TestDifferential(t *testing.T) {
	t.Parallel()
	run := &differential{
		cluster: realPinot(t), seed: uint64(numberFromEnv(t, "DECANT_SEED", 1)), queries: numberFromEnv(t, "DECANT_DIFFERENTIAL_QUERIES", quickQueries),
		score: newScore(),
	}
	worlds := max(quickWorlds, run.queries/queriesPerWorld)
	for i := range worlds {
		t.Run(fmt.Sprint("world", i), func(t *testing.T) { run.world(t, i, (run.queries+i)/worlds) })
	}
	t.Logf("Pinot %v, seed %d, %v", run.release, run.seed, run.score)
	if run.score.queries == run.queries { // and not a part that -run picked
		must(t, run.score.check())
	}
}

func numberFromEnv(t *testing.T, name string, otherwise int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s must be a positive number, not %q", name, text)
	}
	return n
}

func (run *differential) world(t *testing.T, index, queries int) {
	w := newWorld(t, run.cluster, run.seed, index)
	settingsDice := dice{rand.New(rand.NewPCG(run.seed, ^uint64(index)))}
	w.drawSettings(settingsDice)
	t.Log("settings", w.settings)
	w.load(t)
	memory := memorySizes[(int(run.seed)+index)%len(memorySizes)]
	d := run.startDecant(t, func(config *app.Config) {
		config.PollInterval = 2 * time.Second
		config.Memory = memory
		if testing.Verbose() {
			config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))
		}
	})
	for _, v := range w.views {
		v.name = unique("v")
		w.dropApproximated(v)
		definition := v.definition(w)
		t.Log(v.name, definition)
		d.exec(t, "CREATE MATERIALIZED VIEW %s %s", v.name, definition)
	}
	refreshOnly := func(views []*randomView) {
		var building errgroup.Group
		for _, v := range views {
			building.Go(func() error { return d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + v.name}).Err() })
		}
		must(t, building.Wait())
	}
	refresh := func() { refreshOnly(w.views) }
	// Some views are built between the edit and the reload, and the others stay as they were.
	edit := func() {
		w.changeSettings(t, settingsDice)
		if run.queries <= quickQueries { // builds are most of its time
			refreshOnly(w.views[1:2])
		} else {
			refreshOnly(w.views[1:])
		}
		w.awaitNoticed(t, d)
	}
	asked := 0
	for _, phase := range []struct {
		name         string
		prepare      func()
		untilPercent int
		whole        bool // every bucket is valid
	}{
		{"unbuilt", func() {}, 3, false},
		{"built", refresh, 40, true},
		{"stale", func() { w.spoil(t); w.awaitNoticed(t, d) }, 65, false},
		{"edited", edit, 73, false},
		{"reloaded", func() { w.reloadAndWait(t); w.awaitNoticed(t, d) }, 77, false},
		{"refreshed", refresh, 100, true},
	} {
		phase.prepare()
		var asking errgroup.Group
		asking.SetLimit(queriesAtOnce)
		repeated := make(chan randomQuery, queries)
		for ; asked < queries*phase.untilPercent/100; asked++ {
			name, random := fmt.Sprint(phase.name, asked), dice{rand.New(rand.NewPCG(run.seed, uint64(index+1)<<32|uint64(asked)))}
			asking.Go(func() error {
				t.Run(name, func(t *testing.T) {
					q := w.randomQuery(random)
					got := run.ask(t, d, q, phase.whole)
					if memory == slices.Max(memorySizes) && got.Rewritten() && !fromMemory(got) {
						d.query(t, q.Query) // the second time has its expressions evaluated
						repeated <- q
					}
				})
				return nil
			})
		}
		must(t, asking.Wait())
		close(repeated)
		for q := range repeated {
			run.askMemory(t, d, q)
		}
	}
}

// askMemory judges the answer to a repeated query, if memory now gives it.
func (run *differential) askMemory(t *testing.T, d *decant, q randomQuery) {
	got := q.evenFloats(d.query(t, q.Query))
	if !fromMemory(got) {
		return
	}
	run.score.repeatedFromMemory.Add(1)
	ask := func(query answers.Query) *answers.Reply { return d.ask(t, query) }
	outcome, err := q.verdict(ask, got, q.evenFloats(ask(q.Query)))
	if outcome == different {
		t.Errorf("seed %d, repeated and read from memory: %v\n%s\noptions: %s\n%s", run.seed, err, q.SQL, q.Options, explanation(t, d, q.Query))
	}
}

// awaitNoticed waits out the delay with which Decant may see a change to old rows.
func (w *world) awaitNoticed(t *testing.T, d *decant) {
	for _, v := range w.views {
		query := answers.Query{SQL: "SELECT COUNT(*), SUM(x) FROM " + w.name, Options: fmt.Sprintf("materializedView=%s;enableNullHandling=%t", v.name, v.nulls)}
		if v.filter != nil {
			query.SQL += " WHERE " + v.filter.where
		}
		eventually(t, func() error {
			got, err := d.compare(t, query)
			// A plan that failed was made from what Decant knew before.
			return cmp.Or(err, unless(got.Result() != "data_changed" && got.Result() != "query_failed", "the plan ended in %s", got.Result()))
		})
	}
}

func (run *differential) ask(t *testing.T, d *decant, q randomQuery, whole bool) *answers.Reply {
	got, want := q.evenFloats(d.query(t, q.Query)), q.evenFloats(d.ask(t, q.Query))
	outcome, err := q.verdict(func(query answers.Query) *answers.Reply { return d.ask(t, query) }, got, want)
	aimed := whole && !q.stray && want.Err() == nil
	run.score.add(q, got, aimed, outcome)
	switch {
	case outcome == excused:
		t.Logf("forwarded, and the broker's own answers differ: %v: %s [%s]", err, q.SQL, q.Options)
	case outcome == different:
		t.Errorf("seed %d, %s: %v\n%s\noptions: %s\n%srepeat: DECANT_SEED=%[1]d DECANT_DIFFERENTIAL_QUERIES=%[7]d go test ./e2e -run '%[8]s$'",
			run.seed, got.Result(), err, q.SQL, q.Options, explanation(t, d, q.Query), run.queries, strings.ReplaceAll(t.Name(), "/", "$/"))
	case want.Err() != nil:
		t.Logf("refused: %.300q: %s [%s]", want.Err(), q.SQL, q.Options)
	case aimed && !got.Rewritten():
		t.Logf("missed: %s: %s [%s]", got.Result(), q.SQL, q.Options)
	}
	return got
}

func explanation(t *testing.T, d *decant, query answers.Query) string {
	query.SQL = "EXPLAIN REWRITE " + query.SQL
	var text strings.Builder
	for _, row := range d.query(t, query).ResultTable.Rows {
		fmt.Fprintln(&text, row...)
	}
	return text.String()
}
