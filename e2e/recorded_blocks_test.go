package e2e

import (
	"math/rand/v2"
	"testing"
)

var recordedBlocks = recording{"testdata/recorded/blocks", askBlocks}

// TestRecordedBlocks is TestRecorded for joins, windows, set operations and subqueries.
func TestRecordedBlocks(t *testing.T) {
	t.Parallel()
	if *recordAgain {
		recordBlocks(t, realPinot(t))
	}
	recordedBlocks.replay(t)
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

	recordedBlocks.record(t, c, builder)
}

func askBlocks(t *testing.T, d *decant, taped *cluster) {
	w := wire{name: "multi-stage", path: "/query", multiStage: true}
	for _, s := range readScript(t, "testdata/recorded/blocks/queries.sql") {
		t.Run(s.name, func(t *testing.T) {
			s.check(t, s.expected(true, false), w.asker(t, s, d.QueryURL, d.AdminURL), w.asker(t, s, taped.broker, taped.controller))
		})
	}
}
