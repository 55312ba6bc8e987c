//go:build unix

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/app"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// sweepingOften has a Decant log to the journal too, and sweep every second.
func (j *journal) sweepingOften(t testing.TB) func(*app.Config) {
	return func(config *app.Config) {
		config.Log, config.PartGrace = slog.New(slog.NewTextHandler(io.MultiWriter(j, t.Output()), nil)), time.Second
	}
}

// await waits until a line holds all the words.
func (j *journal) await(t testing.TB, words ...string) {
	t.Helper()
	eventually(t, func() error {
		found := slices.ContainsFunc(strings.Split(j.String(), "\n"), func(line string) bool { return holdsAll(line, words) })
		return unless(found, "no line of the log holds %q", words)
	})
}

// backUp copies a Decant's data folder, between two of its runs.
func (d *decant) backUp(t testing.TB) func(*app.Config) {
	t.Helper()
	backup := t.TempDir()
	d.stop()
	must(t, os.CopyFS(backup, os.DirFS(d.config.DataDir)))
	d.start(t)
	return func(config *app.Config) { config.DataDir = backup }
}

func (d *decant) awaitAdminHealth(t testing.TB, wantStatus int, phrase string) {
	t.Helper()
	eventually(t, func() error {
		status, body := send(t, http.MethodGet, d.AdminURL+"/health", nil, nil)
		return unless(status == wantStatus && bytes.Contains(body, []byte(phrase)), "the health check gives HTTP %d: %s", status, body)
	})
	needsRecovery := map[int]float64{http.StatusOK: 0, http.StatusServiceUnavailable: 1}[wantStatus]
	d.wantMetrics(t, map[string]float64{"decant_catalog_needs_recovery": needsRecovery})
}

// labelOf gives the custom settings of a table as text.
func (c *cluster) labelOf(t testing.TB, table pinot.TableName) (catalogID, text string) {
	t.Helper()
	configs, err := c.client.Configs(t.Context(), table)
	must(t, err)
	return configs[0].Metadata.Custom[catalog.OwnerSetting], fmt.Sprint(configs[0].Metadata.Custom)
}

func (c *cluster) hasTable(t testing.TB, table pinot.TableName) bool {
	t.Helper()
	_, err := c.client.Configs(t.Context(), table)
	if !errors.Is(err, pinot.ErrNoTable) {
		must(t, err)
	}
	return err == nil
}

// clearAway deletes a view's table when the test ends, for when no catalog will.
func (d *decant) clearAway(t testing.TB, view string) pinot.TableName {
	table := d.storageOf(t, view)
	t.Cleanup(func() { _ = d.client.DeleteTable(context.Background(), table) })
	return table
}

// recover runs decant recover on a Decant's catalog, between two of its runs, and gives what it printed.
func (d *decant) recover(t *testing.T, wantStatus int, flags ...string) string {
	t.Helper()
	path, err := sharedBinary()
	must(t, err)
	d.stop()
	defer d.start(t)
	arguments := []string{"recover", "--controller=" + d.controller, "--data-dir=" + d.config.DataDir, "--listen=" + d.config.Listen}
	for _, folder := range d.config.SinkFolder {
		arguments = append(arguments, "--sink-folder="+folder)
	}
	out, errs := binary{path, t.TempDir()}.run(t, wantStatus, "", append(arguments, flags...)...)
	return out + errs
}

func TestAnOlderCopyOfTheCatalogHarmsNothingAndIsRecovered(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	newer := c.startDecant(t, func(config *app.Config) { config.PartGrace = time.Second })
	shared := newer.build(t, countedByDay, shop.name)
	fromBackup := newer.backUp(t)
	shop.upload(t, "more", shopRows(2))
	newer.exec(t, "REFRESH MATERIALIZED VIEW %s", shared)
	later := newer.build(t, countedByDay, shop.name)
	sharedTable, laterTable := newer.clearAway(t, shared), newer.clearAway(t, later)
	newer.awaitNoOrphans(t, shared)
	parts := c.partsOf(t, sharedTable)

	older := c.startDecant(t, fromBackup, x.attach, log.sweepingOften(t))
	older.created = []string{shared, later}
	x.awaitRequests(t, 4, "GET /databases") // with which each sweep begins
	if changes := slices.Concat(x.requests("DELETE /"), x.requests("PUT /"), x.requests(partUpload)); len(changes) > 0 {
		t.Fatalf("the older copy changed Pinot: %v", changes)
	}
	log.await(t, "level=ERROR", "the catalog is behind", string(sharedTable), string(laterTable))
	older.awaitAdminHealth(t, http.StatusServiceUnavailable, "decant recover")
	older.expect(t, "", shopTotals, shop.name)
	if err := older.query(t, answers.Query{SQL: "DROP MATERIALIZED VIEW " + shared}).Err(); !strings.Contains(fmt.Sprint(err), "the catalog is behind") {
		t.Errorf("DROP on the older copy gives the error %v", err)
	}
	must(t, errors.Join(newer.countsAll(t, shared, shop.name), newer.countsAll(t, later, shop.name)))
	newer.awaitAdminHealth(t, http.StatusOK, "OK")

	former, _ := c.labelOf(t, laterTable)
	wantPhrases(t, older.recover(t, 0), "Created materialized view "+later, "--purge --from "+former)
	for _, view := range older.created {
		eventually(t, func() error { return older.countsAll(t, view, shop.name) })
	}
	older.awaitAdminHealth(t, http.StatusOK, "OK")
	newer.awaitAdminHealth(t, http.StatusServiceUnavailable, "the catalog is behind")
	must(t, errors.Join(newer.countsAll(t, shared, shop.name), newer.countsAll(t, later, shop.name)))

	newer.stop()
	wantPhrases(t, older.recover(t, 0, "--purge", "--from="+former), "Deleted table "+string(laterTable), "Deleted part "+parts[0])
	older.awaitNoOrphans(t, shared)
	older.awaitNoOrphans(t, later)
	must(t, errors.Join(older.countsAll(t, shared, shop.name), older.countsAll(t, later, shop.name)))
}

func TestAnOlderCopyThatLacksOnlyPartsIsBehind(t *testing.T) {
	t.Parallel()
	c, log := realPinot(t), &journal{}
	shop, newer := c.newShop(t, "", 1), c.startDecant(t, log.sweepingOften(t))
	view := newer.build(t, countedByDay, shop.name)
	table, fromBackup := newer.storageOf(t, view), newer.backUp(t)
	replaced := c.partsOf(t, table)[0]
	newer.exec(t, "REFRESH MATERIALIZED VIEW %s FROM '2026-02-23' TO '2026-02-24'", view)
	newer.awaitNoOrphans(t, view)

	x := c.newInterceptor(t)
	older := c.startDecant(t, fromBackup, x.attach, func(config *app.Config) { config.PartGrace = time.Second })
	x.awaitRequests(t, 4, "GET /databases")
	if changes := slices.Concat(x.requests("DELETE /"), x.requests(partUpload)); len(changes) > 0 {
		t.Fatalf("the older copy changed Pinot: %v", changes)
	}
	older.awaitAdminHealth(t, http.StatusServiceUnavailable, "the catalog is behind")
	must(t, newer.countsAll(t, view, shop.name))

	older.stop()
	newer.exec(t, "DROP MATERIALIZED VIEW %s", view)
	log.await(t, "deleted a part", replaced)
	log.await(t, "deleted the table", string(table))
}

func TestALostCatalogSaysSoAndIsRecovered(t *testing.T) {
	t.Parallel()
	c, o, log := realPinot(t), newOutlets(t), &journal{}
	shop, address := c.newShop(t, "", 1), unusedAddress(t)
	here := func(config *app.Config) { config.Listen = address }
	first := c.startDecant(t, o.allow, here)
	view, stacked := first.build(t, countedByDay, shop.name), unique("stacked")
	plain := view
	if c.release.AtLeast(1, 2) { // before which no plain view can read a materialized one
		plain = unique("plain")
		first.exec(t, "CREATE VIEW %s AS SELECT city, n FROM %s", plain, view)
	}
	first.exec(t, "CREATE MATERIALIZED VIEW %s AS SELECT city, SUM(n) AS n FROM %s GROUP BY city", stacked, view)
	first.exec(t, "CREATE INDEX by_city ON %s (city)", view)
	first.exec(t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('maxStaleness' = '1h')", view)
	first.exec(t, "%s", o.toFolder("lake", view))
	tables := []pinot.TableName{first.clearAway(t, view), first.clearAway(t, stacked)}
	definitions := func(d *decant) string {
		_, body := send(t, http.MethodGet, d.AdminURL+"/definitions", nil, nil)
		return string(body)
	}
	want := definitions(first)
	var former, label string
	eventually(t, func() error {
		former, label = c.labelOf(t, tables[0])
		return unless(holdsAll(label, []string{plain, "by_city", "maxStaleness", "CREATE SINK"}), "the table's label is %s", label)
	})
	first.stop()

	// Another Decant, which may be nothing to do with the first, works and only warns.
	stranger := c.startDecant(t, log.sweepingOften(t))
	log.await(t, "level=WARN", "the catalog is new", filepath.Join(first.config.DataDir, "catalog.db"))
	stranger.awaitAdminHealth(t, http.StatusOK, "OK")
	wantPhrases(t, stranger.recover(t, 1, "--purge"), "--from", former)
	stranger.stop()

	second := c.startDecant(t, o.allow, here, log.sweepingOften(t))
	second.created = []string{view}
	second.awaitAdminHealth(t, http.StatusServiceUnavailable, "the catalog is lost")
	log.await(t, "level=ERROR", "the catalog is lost", filepath.Join(first.config.DataDir, "catalog.db"))
	if err := second.query(t, answers.Query{SQL: "SHOW MATERIALIZED VIEWS"}).Err(); !strings.Contains(fmt.Sprint(err), "decant recover") {
		t.Errorf("SHOW gives the error %v", err)
	}
	if status, body := send(t, http.MethodGet, second.AdminURL+"/definitions", nil, nil); status != http.StatusServiceUnavailable {
		t.Errorf("an export gives %d, %s", status, body)
	}
	second.expect(t, "", shopTotals, shop.name)

	second.recover(t, 0)
	if got := definitions(second); got != want {
		t.Errorf("the definitions are\n%s\nwant\n%s", got, want)
	}
	eventually(t, func() error {
		_, label := c.labelOf(t, second.storageOf(t, view))
		return unless(strings.Contains(label, `{"maxStaleness":""}`), "the new label does not say what ALTER set: %s", label)
	})
	for _, name := range []string{view, plain, stacked} {
		eventually(t, func() error { return second.countsAll(t, name, shop.name) })
	}
	second.awaitAdminHealth(t, http.StatusOK, "OK")
	if !c.hasTable(t, tables[0]) {
		t.Error("restoring deleted the old table")
	}
	second.recover(t, 0, "--purge", "--from="+former)
	if c.hasTable(t, tables[0]) || c.hasTable(t, tables[1]) {
		t.Error("purging left an old table")
	}
	eventually(t, func() error { return second.countsAll(t, stacked, shop.name) })
}

func TestRecoveryAsksBeforeItLosesHistory(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop := c.newShop(t, "", 1)
	old := c.startDecant(t)
	view := old.build(t, "PROPERTIES ('retention' = '30000d') "+shopDaily, shop.name)
	storage := old.clearAway(t, view)
	owner, _ := c.labelOf(t, storage)
	old.created = nil
	old.stop()

	d := c.startDecant(t)
	for _, flags := range [][]string{{"--from", owner}, {"--from", owner, "--purge"}} {
		wantPhrases(t, d.recover(t, 1, flags...), string(storage), "cannot be built again", "--discard-history")
	}
	if !c.hasTable(t, storage) {
		t.Fatal("the table was purged")
	}
	wantPhrases(t, d.recover(t, 0, "--from", owner, "--purge", "--discard-history"), "Deleted table")
}
