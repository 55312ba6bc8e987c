//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"decant/catalog/kv"
	"decant/internal/app"
	"decant/internal/verify/answers"
)

// testdata/released holds what the first release of Decant left on each of two releases
// of Pinot: its catalog.db, its sink's folder, and the base and storage tables with their
// segments. It is never to be made again by a later Decant.

// loadTable puts a saved table into Pinot. Its segments keep their CRCs.
func (c *cluster) loadTable(t *testing.T, folder string) {
	t.Helper()
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		must(t, err)
		return content
	}
	tb := &table{cluster: c, name: filepath.Base(folder)}
	must(t, json.Unmarshal(read(filepath.Join(folder, "config.json")), &tb.config))
	t.Cleanup(func() { tb.delete(t) })
	tb.call(t, http.MethodPost, "/schemas", json.RawMessage(read(filepath.Join(folder, "schema.json"))))
	tb.create(t, tb.config)
	segments, err := filepath.Glob(filepath.Join(folder, "*.tar.gz"))
	must(t, err)
	for _, segment := range segments {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, err := form.CreateFormFile("file", filepath.Base(segment))
		must(t, err)
		_, _ = file.Write(read(segment)) // to memory
		must(t, form.Close())
		reply, err := http.Post(c.controller+"/v2/segments?tableType=OFFLINE&tableName="+tb.name, form.FormDataContentType(), &body)
		must(t, err)
		must(t, reply.Body.Close())
		must(t, unless(reply.StatusCode == http.StatusOK, "upload %s: %s", segment, reply.Status))
	}
	eventually(t, func() error {
		reply := c.ask(t, answers.Query{SQL: "SELECT DISTINCTCOUNT($segmentName) FROM " + tb.name})
		return unless(fmt.Sprint(reply.ResultTable.Rows) == fmt.Sprintf("[[%d]]", len(segments)), "table %s is not served whole: %v", tb.name, reply.Err())
	})
}

// moveSinks has the sinks of a saved catalog write below another folder.
func moveSinks(t *testing.T, dataDir, folder string) {
	t.Helper()
	store := openCatalogFile(t, dataDir)
	defer func() { must(t, store.Close()) }()
	views, err := store.List(t.Context(), "views")
	must(t, err)
	path, err := json.Marshal(filepath.Join(folder, "lake"))
	must(t, err)
	for _, view := range views {
		_, err := store.Commit(t.Context(), kv.Write{Key: view.Key, Value: bytes.ReplaceAll(view.Value, []byte(`"/tmp/exports/lake"`), path), Expect: kv.Any})
		must(t, err)
	}
}

func TestWhatTheFirstReleaseWroteOpensWithNoRebuild(t *testing.T) {
	t.Parallel()
	c, o, log := realPinot(t), newOutlets(t), &journal{}
	const days = "SELECT DATETRUNC('DAY', ts) AS d, city, "
	saved, reads := "testdata/released/0.11.0", map[string]string{
		"SELECT d, city, total, n, mean, buyers FROM released_daily": days + "SUM(amount) AS total, COUNT(*) AS n, AVG(amount) AS mean, " +
			"DISTINCTCOUNTHLL(buyer) AS buyers FROM released_sales GROUP BY d, city",
		"SELECT * FROM released_buyers":  "SELECT buyer, MAX(amount) AS most FROM released_sales WHERE city <> 'Oslo' GROUP BY buyer",
		"SELECT * FROM released_having":  days + "DISTINCTCOUNT(buyer) AS buyers FROM released_sales GROUP BY d, city HAVING SUM(amount) > 120",
		"SELECT * FROM released_stacked": "SELECT city, SUM(amount) AS total FROM released_sales GROUP BY city",
	}
	buckets := map[string]int{"released_daily": 2, "released_buyers": 1, "released_having": 2, "released_stacked": 1}
	if c.release.AtLeast(1, 5) {
		saved, buckets["released_join"] = "testdata/released/1.5.1", 1
		reads["SELECT * FROM released_plain"] = "SELECT city, SUM(amount) AS total FROM released_sales WHERE city <> 'Lima' GROUP BY city"
	}
	tables, err := filepath.Glob(saved + "/tables/*")
	must(t, err)
	for _, folder := range tables {
		c.loadTable(t, folder)
	}
	dataDir, x := t.TempDir(), c.newInterceptor(t)
	must(t, os.CopyFS(dataDir, os.DirFS(saved)))
	must(t, os.Rename(filepath.Join(dataDir, "lake"), filepath.Join(o.folder, "lake")))
	moveSinks(t, dataDir, o.folder)
	export := filepath.Join(o.folder, "lake", "decant_bucket=20260223T000000Z", "data.parquet")
	before, err := os.Stat(export)
	must(t, err)

	d := c.startDecant(t, x.attach, o.allow, log.sweepingOften(t), func(config *app.Config) { config.DataDir = dataDir })
	for view, valid := range buckets {
		d.awaitBuckets(t, view, valid, 0)
	}
	for byName, direct := range reads {
		must(t, sameObjects(objectsOf(d.exec(t, "%s LIMIT 1000", byName)), c.asker(t, "%s", direct)()))
	}
	d.settle(t, rewritten, shopTotals, "released_sales")
	d.awaitSinks(t, "released_lake")
	d.awaitAdminHealth(t, http.StatusOK, "OK")
	x.awaitRequests(t, 1, "DELETE /tables/decant_mv_released_dropped_") // which the catalog had yet to see deleted

	storage := d.storageOf(t, "released_daily")
	eventually(t, func() error {
		_, label := c.labelOf(t, storage)
		return unless(holdsAll(label, []string{"released_by_city", "released_lake"}), "the table's label is %s", label)
	})
	changes := slices.DeleteFunc(slices.Concat(x.requests(partUpload), x.requests("DELETE /")), func(r string) bool { return strings.Contains(r, "released_dropped") })
	after, err := os.Stat(export)
	must(t, err)
	if len(changes) > 0 || !os.SameFile(before, after) {
		t.Errorf("the views were rebuilt or the export written again: %v", changes)
	}

	// The first release's parts are deleted once this one has replaced them.
	old := c.partsOf(t, storage)[0]
	d.exec(t, "REFRESH MATERIALIZED VIEW released_daily FROM '2026-02-23' TO '2026-02-24'")
	log.await(t, "deleted a part", old)
}
