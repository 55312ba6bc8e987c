package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

const (
	quickBlockQueries   = 150
	blockQueriesPerStar = 2500
)

// TestDifferentialBlocks asks random queries with joins, windows, set operations and subqueries of Decant
// and of the broker, while a fact table and its dimensions are replaced and added to, and their views go
// stale and are built again. DECANT_SEED and DECANT_BLOCK_QUERIES set the seed and the size. With -v it logs each miss.
func TestDifferentialBlocks(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine")
	run := &blockRun{
		seed: uint64(numberFromEnv(t, "DECANT_SEED", 1)), queries: numberFromEnv(t, "DECANT_BLOCK_QUERIES", quickBlockQueries),
		asked: map[string]int{}, hit: map[string]int{}, reasons: map[string]int{},
	}
	stars := 1 + (run.queries-1)/blockQueriesPerStar
	for i := range stars {
		t.Run(fmt.Sprint("star", i), func(t *testing.T) { run.star(t, c, i, (run.queries+i)/stars) })
	}
	t.Logf("Pinot %v, seed %d, %v", c.release, run.seed, run)
	if run.asked[anyFeature] == run.queries { // and not a part that -run picked
		must(t, run.check())
	}
}

// blockRun is one run of TestDifferentialBlocks.
type blockRun struct {
	seed    uint64
	queries int

	mu          sync.Mutex
	asked, hit  map[string]int // by feature
	reasons     map[string]int
	differences int
}

func (run *blockRun) star(t *testing.T, c *cluster, index, queries int) {
	s := newStar(t, c, unique("s"), int(run.seed)+index, dice{rand.New(rand.NewPCG(run.seed, uint64(index)))})
	d := c.startDecant(t, func(config *app.Config) {
		config.PollInterval = 2 * time.Second
		config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		if s.inMemory {
			config.Memory = 64 << 20
		}
	})
	for _, view := range starViews {
		d.exec(t, "%s", s.fill(view))
	}
	refresh := func() error {
		var building errgroup.Group
		building.SetLimit(3)
		rebuild := func(view string) error {
			return d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + createdView.FindStringSubmatch(s.fill(view))[1]}).Err()
		}
		last := len(starViews) - 1 // which is built from the first
		for _, view := range starViews[:last] {
			building.Go(func() error { return rebuild(view) })
		}
		return cmp.Or(building.Wait(), rebuild(starViews[last]))
	}
	var refreshing errgroup.Group
	asked := 0
	for _, phase := range []struct {
		name         string
		prepare      func()
		untilPercent int
	}{
		{"built", func() { must(t, refresh()) }, 40},
		{"added", func() { s.changeFacts(t); s.awaitNoticed(t, d) }, 60},
		{"replaced", func() { s.replaceDimensions(t); s.awaitNoticed(t, d) }, 68},
		{"refreshing", func() { refreshing.Go(refresh) }, 75},
		{"refreshed", func() { must(t, refreshing.Wait()) }, 100},
	} {
		phase.prepare()
		var asking errgroup.Group
		asking.SetLimit(queriesAtOnce)
		for ; asked < queries*phase.untilPercent/100; asked++ {
			name := fmt.Sprint(phase.name, asked)
			random := dice{rand.New(rand.NewPCG(run.seed, uint64(index+1)<<32|uint64(asked)))}
			asking.Go(func() error {
				t.Run(name, func(t *testing.T) { run.ask(t, d, s.randomQuery(random)) })
				return nil
			})
		}
		must(t, asking.Wait())
	}
}

// ask goes to the broker only for a hit. Any other reply is the broker's own.
func (run *blockRun) ask(t *testing.T, d *decant, q starQuery) {
	got := d.query(t, q.Query)
	var difference error
	if got.Rewritten() {
		difference = answers.Diff(got, d.ask(t, q.Query), answers.Tolerance{AnyOrder: !q.sorted})
	}
	switch {
	case difference != nil:
		t.Errorf("seed %d, %s: %v\n%s\noptions: %s\n%srepeat: DECANT_SEED=%[1]d DECANT_BLOCK_QUERIES=%[7]d go test ./e2e -run '%[8]s$'",
			run.seed, got.Result(), difference, q.SQL, q.Options, explanation(t, d, q.Query), run.queries, strings.ReplaceAll(t.Name(), "/", "$/"))
	case got.Err() != nil:
		t.Logf("refused: %.300q: %s [%s]", got.Err(), q.SQL, q.Options)
	case !got.Rewritten() && testing.Verbose():
		t.Logf("missed: %s: %s [%s]", got.Result(), q.SQL, q.Options)
	}

	run.mu.Lock()
	defer run.mu.Unlock()
	features := append(slices.Clone(q.features), anyFeature)
	switch {
	case got.Err() != nil:
		run.reasons["refused by Pinot"]++
	case !got.Rewritten():
		run.reasons[got.Result()]++
	default:
		mode, view, _ := strings.Cut(got.Result(), "; view=")
		features = append(features, mode, "view "+view[strings.LastIndexByte(view, '_')+1:])
	}
	if fromMemory(got) {
		features = append(features, "from memory")
	}
	for _, feature := range slices.Compact(slices.Sorted(slices.Values(features))) {
		run.asked[feature]++
		if got.Rewritten() {
			run.hit[feature]++
		}
	}
	if difference != nil {
		run.differences++
	}
}

// check fails if too few queries hit, since forwarding everything would never give a difference.
func (run *blockRun) check() error {
	errs := []error{unless(2*run.hit[anyFeature] >= run.queries, "only %d of %d queries hit", run.hit[anyFeature], run.queries)}
	for feature, asked := range run.asked {
		const luck = 12 // a rare feature may miss by chance
		errs = append(errs, unless(10*run.hit[feature] >= asked-luck, "only %d of the %d queries with the feature %q hit", run.hit[feature], asked, feature))
	}
	return errors.Join(errs...)
}

func (run *blockRun) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d queries: %d hit, %d differences\nmisses: %v\n", run.asked[anyFeature], run.hit[anyFeature], run.differences, run.reasons)
	for _, feature := range slices.Sorted(maps.Keys(run.asked)) {
		fmt.Fprintf(&text, "%s %d/%d; ", feature, run.hit[feature], run.asked[feature])
	}
	return text.String()
}
