package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/console"
	"decant/internal/sql"
)

func (d *decant) export(t *testing.T, url, auth string) (script string, err error) {
	var out strings.Builder
	err = console.Export(t.Context(), console.Connection{URL: url, Auth: auth}, &out)
	return out.String(), err
}

func TestAnExportLoadsAgain(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	folder := t.TempDir()
	allowSinks := func(config *app.Config) { config.SinkFolder = []string{folder} }
	shop, from, to := c.newShop(t, "", 1), c.startDecant(t, allowSinks), c.startDecant(t, allowSinks)
	if script, err := from.export(t, from.AdminURL, ""); script != "" || err != nil {
		t.Errorf("an empty catalog gives %q, %v", script, err)
	}
	daily := from.build(t, "REFRESH EVERY 2 HOURS PROPERTIES ('maxStaleness' = '5m') "+shopDaily, shop.name)
	odd := unique("v")
	from.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL AS SELECT buyer AS \"select\", COUNT(*) AS n FROM %s\r\n"+
		"WHERE city <> 'it''s; “x”\u00a0--' GROUP BY buyer -- the end; really", odd, shop.name)
	from.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", odd)
	// By their names, these would come before what they read.
	plain, stacked := unique("b"), unique("a")
	read := daily
	if c.release.AtLeast(1, 2) { // older releases cannot run a plain view
		read = plain
		from.exec(t, "CREATE VIEW %s AS SELECT city, total FROM %s", plain, daily)
	}
	from.exec(t, "CREATE MATERIALIZED VIEW %s AS SELECT city, MAX(total) AS best FROM %s GROUP BY city", stacked, read)
	from.exec(t, "CREATE INDEX by_city ON %s (city)", daily)
	from.exec(t, "CREATE SINK files FROM %s INTO PARQUET (PATH %v)", odd, sql.Str(filepath.Join(folder, "files")))
	defer func() {
		for _, d := range []*decant{from, to} {
			d.exec(t, "DROP MATERIALIZED VIEW IF EXISTS %s CASCADE", daily)
			d.exec(t, "DROP MATERIALIZED VIEW IF EXISTS %s CASCADE", odd)
		}
	}()
	from.exec(t, "REFRESH MATERIALIZED VIEW %s", stacked)
	from.wantMetrics(t, map[string]float64{"decant_views": 3, "decant_unusable_views": 0, "decant_stale_buckets": 0})
	from.wantMetrics(t, map[string]float64{fmt.Sprintf("decant_view_valid_buckets{view=%q}", stacked): 1})

	script, err := from.export(t, from.QueryURL, "")
	must(t, err)
	wantPhrases(t, script, "EVERY '2h'", "'maxStaleness' = '5m'", "'it''s; “x”\u00a0--'", "PAUSE;", "VIEW "+read, "VIEW "+stacked, "CREATE INDEX", "CREATE SINK")

	from.exec(t, "DROP SINK files")
	must(t, console.Run(t.Context(), console.Config{
		Connection: console.Connection{URL: to.AdminURL}, In: strings.NewReader(script), Out: t.Output(), Status: t.Output(),
	}))
	script = strings.Replace(script, " -- the end; really", "", 1) // which decant sql does not send
	if again, err := to.export(t, to.AdminURL, ""); again != script || err != nil {
		t.Errorf("loaded\n%s\nand got\n%s\n%v", script, again, err)
	}
	stored := to.storageOf(t, daily)
	must(t, console.Run(t.Context(), console.Config{
		Connection: console.Connection{URL: to.AdminURL}, In: strings.NewReader(script), Out: t.Output(), Status: t.Output(),
	}))
	if again := to.storageOf(t, daily); again != stored {
		t.Errorf("loading the export a second time moved the view from %s to %s", stored, again)
	}
	wantPhrases(t, to.apply(t, console.ApplyConfig{Paths: []string{"-"}, In: strings.NewReader(script), Prune: true}), "Nothing to do")
	to.settle(t, rewritten, shopTotals, shop.name)
}
