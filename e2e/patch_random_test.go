//go:build unix

package e2e

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"decant/internal/delta/deltatest"
	"decant/internal/verify/answers"
)

// TestRandomViewsFollowRandomChanges takes DECANT_SEED, DECANT_PATCH_VIEWS and DECANT_PATCH_ROUNDS. In each round
// the tables change, commit and compact while Decant works or is killed. Then they pause, and Pinot runs each query afresh.
func TestRandomViewsFollowRandomChanges(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	seed := uint64(numberFromEnv(t, "DECANT_SEED", 1))
	t.Logf("DECANT_SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 17))
	sorts := func(_, config object) { config["tableIndexConfig"].(object)["sortedColumn"] = []string{"kind"} }
	compacts := func(_, config object) { config["upsertConfig"].(object)["enableCommitTimeCompaction"] = true }
	tables := []*linked{
		c.newLinked(t, random, linkedSpec{rows: patchedRows, links: 1100, kinds: 40, segmentRows: 3000, partitions: 2}),
		c.newLinked(t, random, linkedSpec{rows: 1000, links: 1100, kinds: 40, segmentRows: 950, edit: sorts}),
		c.newLinked(t, random, linkedSpec{rows: 1000, links: 1100, kinds: 40, segmentRows: 950, edit: compacts}),
		c.newLinked(t, random, linkedSpec{rows: 1000, links: 1100, kinds: 40, segmentRows: 950, appendOnly: true}),
		c.newLinked(t, random, linkedSpec{rows: 1000, links: 1100, kinds: 40}),
	}
	generator := deltatest.Generator{Random: random}
	for _, table := range tables {
		table.await(t)
		generator.Tables = append(generator.Tables, table.name)
	}
	p := c.startProcess(t, "--controller="+c.controller, "--log-level=debug", "--part-grace=20s", "--memory=0")
	t.Cleanup(func() { p.dropViews(t) })
	var views []followed
	for len(views) < numberFromEnv(t, "DECANT_PATCH_VIEWS", 6) {
		query := generator.Query(2)
		if !strings.Contains(query, tables[0].name) { // the others are too small to be patched
			continue
		}
		if err := c.ask(t, answers.Query{SQL: query, Options: "useMultistageEngine=true;timeoutMs=60000"}).Err(); err != nil {
			t.Logf("Pinot cannot run %s: %v", query, err)
			continue
		}
		views = append(views, p.follow(t, "%s", query))
		t.Logf("%s: %s", views[len(views)-1].name, query)
	}

	for round := range numberFromEnv(t, "DECANT_PATCH_ROUNDS", 4) {
		for range 1 + random.IntN(4) {
			table := tables[max(0, random.IntN(len(tables)+2)-2)]
			changes := make([]object, 1+random.IntN(8))
			for i := range changes {
				changes[i] = table.randomChange()
			}
			table.write(t, changes...)
			switch fault := random.IntN(8); {
			case fault < 2 && table.topic != nil:
				table.commit(t)
			case fault == 2 || round == 1:
				p.abandonRefresh(t, views[random.IntN(len(views))].name, random)
				p.kill()
				p.launch(t)
			}
			table.await(t)
		}
		p.awaitEqual(t, views...)
	}
	log, err := os.ReadFile(p.log.Name())
	must(t, err)
	patches, rebuilds := bytes.Count(log, []byte("patched the view")), bytes.Count(log, []byte("rebuilding a view"))
	t.Logf("%d patches and %d rebuilds", patches, rebuilds)
	for line := range bytes.Lines(log) {
		if bytes.Contains(line, []byte("rebuilding a view")) {
			t.Logf("%s", bytes.TrimSpace(line))
		}
	}
	if patches == 0 {
		t.Error("no view was ever patched")
	}
}

// abandonRefresh starts a pass, and returns at a random time within its first second.
func (p *process) abandonRefresh(t testing.TB, view string, random *rand.Rand) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(time.Second))))
	defer cancel()
	_, _ = answers.Ask(ctx, http.DefaultClient, p.AdminURL+"/sql", answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}) // it is mostly cut short
}
