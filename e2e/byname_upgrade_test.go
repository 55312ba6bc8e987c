package e2e

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// firstReleasePart is what the first release stored for the rows of the test below. It has
// a row for the null key and one for its default, and none for both.
const firstReleasePart = `{"k":"a","n":1,"total":4.0,"decant_marker":0}
{"k":"null","n":1,"total":2.0,"decant_marker":0}
{"k":null,"n":1,"total":1.0,"decant_marker":0}
{"k":null,"n":1,"total":1.0,"decant_marker":1}
`

func TestTwinsOfTheFirstReleaseAreJoinedFromTheirOwnRows(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb := c.newTable(t, tableSpec{dimensions: "k STRING", metrics: "x LONG", edit: storeNulls})
	tb.upload(t, "rows", []object{{"ts": day0, "x": 1}, {"ts": day0, "k": "null", "x": 2}, {"ts": day0, "k": "a", "x": 4}})
	d := c.startDecant(t)
	definition := "SELECT k, COUNT(*) AS n, SUM(x) AS total FROM " + tb.name + " GROUP BY k"
	view := d.build(t, "REFRESH MANUAL AS %s", definition)
	storage, asBuilt := d.storageOf(t, view), c.ask(t, answers.Query{SQL: definition})
	d.stop()

	must(t, c.client.Ingest(t.Context(), storage, "old", strings.NewReader(firstReleasePart)))
	(&table{cluster: c, name: string(storage)}).awaitRows(t, "old", 4)
	store, err := kv.OpenBolt(filepath.Join(d.config.DataDir, "catalog.db"))
	must(t, err)
	views := catalog.New(store)
	must(t, views.Sync(t.Context()))
	entry := views.Snapshot().Named(pinot.TableName(view))
	bucket := *entry.Buckets[0]
	bucket.Parts = []catalog.Part{{Name: "old", Rows: 3}}
	must(t, views.Hold(t.Context(), entry.ID, time.Now(), 0, func(ctx context.Context, lease *catalog.Lease) error {
		return lease.Amend(ctx, entry.Buckets[0], &bucket)
	}))
	must(t, store.Close())

	// The view must stay as of its last refresh, so the table cannot give its rows.
	tb.upload(t, "later", []object{{"ts": day0, "x": 100}})
	d.start(t)
	eventually(t, func() error {
		reply := d.query(t, answers.Query{SQL: "SELECT k, n, total FROM " + view})
		if reply.Err() != nil {
			return reply.Err()
		}
		must(t, answers.Diff(reply, asBuilt, answers.Tolerance{AnyOrder: true}))
		return nil
	})
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.wantDefinition(t, "", "SELECT k, n, total FROM "+view, definition)
}
