package e2e

import (
	"math/rand/v2"
	"net/http"
	"os"
	"testing"
	"time"

	"decant/internal/app"
)

const (
	blocksTape    = "testdata/recorded/blocks/exchanges.txt"
	blocksCatalog = "testdata/recorded/blocks/catalog.txt"
)

// TestRecordedBlocks is TestRecorded for joins, windows, set operations and subqueries.
func TestRecordedBlocks(t *testing.T) {
	t.Parallel()
	if *recordAgain {
		recordBlocks(t, realPinot(t))
	}
	dump, err := os.ReadFile(blocksCatalog)
	must(t, err)
	playBlocks(t, loadTape(t, blocksTape), dump, &cluster{})
}

func recordBlocks(t *testing.T, c *cluster) {
	if !c.release.AtLeast(1, 5) {
		t.Fatalf("this is Pinot %v. %s", c.release, howToRecord)
	}
	s := newStar(t, c, "taped", 1, dice{rand.New(rand.NewPCG(1, 1))})
	builder := c.startDecant(t)
	builder.buildScript(t, readScript(t, "testdata/recorded/blocks/views.sql"))
	builder.stop()
	defer builder.start(t) // to drop the views
	s.sales.upload(t, "added", s.someSales(100, starDays, starDays+1))

	dump := dumpCatalog(t, builder.config.DataDir)
	tp := &tape{replies: map[string]string{}}
	if !t.Run("recording", func(t *testing.T) { playBlocks(t, tp, dump, c) }) {
		t.FailNow()
	}
	tp.save(t, blocksTape)
	must(t, os.WriteFile(blocksCatalog, dump, 0o600))
}

func playBlocks(t *testing.T, tp *tape, dump []byte, upstream *cluster) {
	taped := &cluster{controller: tp.serve(t, upstream.controller), broker: tp.serve(t, upstream.broker), header: http.Header{}}
	d := taped.startDecant(t, func(config *app.Config) {
		config.DataDir = restoreCatalog(t, dump)
		config.Broker = []string{taped.broker}
		config.Now = func() time.Time { return recordedNow }
	})
	w := wire{name: "multi-stage", path: "/query", multiStage: true}
	for _, s := range readScript(t, "testdata/recorded/blocks/queries.sql") {
		t.Run(s.name, func(t *testing.T) {
			s.check(t, s.expected(true, false), w.asker(t, s, d.QueryURL, d.AdminURL), w.asker(t, s, taped.broker, taped.controller))
		})
	}
}
