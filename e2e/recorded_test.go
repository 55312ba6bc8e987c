package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"
	"time"

	"decant/internal/app"
)

var recordAgain = flag.Bool("record", false, "make TestRecorded record its exchanges again, from Pinot 1.5")

const howToRecord = "If Decant is meant to send it, record again, with DECANT_PINOT_HOME or DECANT_TEST_CLUSTER set to a Pinot 1.5:\n" +
	"go test ./e2e -run TestRecorded -record"

// recording is a folder with a catalog and a tape, and the queries that were asked on them.
type recording struct {
	folder string
	ask    func(t *testing.T, d *decant, taped *cluster)
}

func (r recording) tapeFile() string    { return r.folder + "/exchanges.txt" }
func (r recording) catalogFile() string { return r.folder + "/catalog.txt" }

// record saves the catalog of a Decant that has stopped, and what Pinot replies when the queries are asked.
func (r recording) record(t *testing.T, c *cluster, builder *decant) {
	dump, tp := dumpCatalog(t, builder.config.DataDir), &tape{replies: map[string]string{}}
	if !t.Run("recording", func(t *testing.T) { r.play(t, tp, dump, c) }) {
		t.FailNow()
	}
	tp.save(t, r.tapeFile())
	must(t, os.WriteFile(r.catalogFile(), dump, 0o600))
}

func (r recording) replay(t *testing.T) {
	dump, err := os.ReadFile(r.catalogFile())
	must(t, err)
	r.play(t, loadTape(t, r.tapeFile()), dump, &cluster{})
}

// play asks the queries of a Decant that starts on a catalog. The upstream cluster is empty for a replay.
func (r recording) play(t *testing.T, tp *tape, dump []byte, upstream *cluster) {
	taped := &cluster{controller: tp.serve(t, upstream.controller), broker: tp.serve(t, upstream.broker), header: http.Header{}}
	d := taped.startDecant(t, func(config *app.Config) {
		config.DataDir, config.Broker = restoreCatalog(t, dump), []string{taped.broker}
		config.Now = func() time.Time { return recordedNow }
	})
	r.ask(t, d, taped)
}

var recordedQueries = recording{"testdata/recorded", askOnBothEngines}

// recordedNow is the time on Decant's clock throughout.
var recordedNow = time.UnixMilli(day0 + 20*day)

// TestRecorded checks what old releases of Pinot cannot run, with no Pinot. Decant
// starts on a recorded catalog, whose views are paused, so it sends the requests that
// it sent then. Those and the original queries get the recorded replies.
func TestRecorded(t *testing.T) {
	t.Parallel()
	if *recordAgain {
		recordExchanges(t, realPinot(t))
	}
	recordedQueries.replay(t)
}

func recordExchanges(t *testing.T, c *cluster) {
	if !c.release.AtLeast(1, 5) {
		t.Fatalf("this is Pinot %v. %s", c.release, howToRecord)
	}
	sales := c.newTable(t, tableSpec{
		name: "recorded_sales", dimensions: "shop STRING, channel STRING, buyer STRING, paid BOOLEAN", metrics: "units INT, price DOUBLE",
		edit: func(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} },
	})
	sales.upload(t, "first", recordedSales(500, day0, day0+3*day))
	sales.upload(t, "second", recordedSales(500, day0+3*day, day0+6*day))
	builder := c.startDecant(t)
	for _, view := range builder.buildScript(t, readScript(t, "testdata/recorded/views.sql")) {
		builder.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", view)
	}
	builder.stop()
	defer builder.start(t) // to drop the views
	sales.upload(t, "late", recordedSales(40, day0+5*day, day0+7*day))

	recordedQueries.record(t, c, builder)
}

// recordedSales has nulls in a key and in a metric. One shop has no price at all.
func recordedSales(n int, from, to int64) []object {
	random := rand.New(rand.NewPCG(7, uint64(from)))
	rows := make([]object, n)
	for i := range rows {
		shop := min(random.IntN(3), random.IntN(3))
		rows[i] = object{
			"ts": from + random.Int64N((to-from)/(6*hour))*6*hour + random.Int64N(hour), "shop": []string{"north", "south", "west"}[shop],
			"channel": []any{"web", "till", nil}[random.IntN(3)], "buyer": fmt.Sprint("b", random.IntN(12)),
			"paid": shop == 0 || random.IntN(4) > 0, "units": 1 + random.IntN(9),
		}
		if shop != 2 && random.IntN(5) > 0 {
			rows[i]["price"] = float64(100+random.IntN(900)) / 100
		}
	}
	return rows
}

func askOnBothEngines(t *testing.T, d *decant, taped *cluster) {
	for _, w := range []wire{{name: "single-stage", path: "/query/sql"}, {name: "multi-stage", path: "/query", multiStage: true}} {
		for _, s := range readScript(t, "testdata/recorded/queries.sql") {
			if outcome := s.expected(w.multiStage, false); outcome != "" {
				t.Run(w.name+"/"+s.name, func(t *testing.T) {
					s.check(t, outcome, w.asker(t, s, d.QueryURL, d.AdminURL), w.asker(t, s, taped.broker, taped.controller))
				})
			}
		}
	}
}
