package e2e

import (
	"strings"
	"testing"

	"decant/internal/console"
)

func (d *decant) export(t *testing.T, url, auth string) (script string, err error) {
	var out strings.Builder
	err = console.Export(t.Context(), console.Connection{URL: url, Auth: auth}, &out)
	return out.String(), err
}

func TestAnExportLoadsAgain(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	shop, from, to := c.newShop(t, "", 1), c.startDecant(t), c.startDecant(t)
	const admin = "admin:secret"
	if script, err := from.export(t, from.AdminURL, admin); script != "" || err != nil {
		t.Errorf("an empty catalog gives %q, %v", script, err)
	}
	from.build(t, "REFRESH EVERY 2 HOURS PROPERTIES ('maxStaleness' = '5m') "+shopDaily, shop.name)
	odd := unique("v")
	from.exec(t, "CREATE MATERIALIZED VIEW %s REFRESH MANUAL AS SELECT buyer AS \"select\", COUNT(*) AS n FROM %s\r\n"+
		"WHERE city <> 'it''s; “x”\u00a0--' GROUP BY buyer -- the end; really", odd, shop.name)
	from.exec(t, "ALTER MATERIALIZED VIEW %s PAUSE", odd)

	script, err := from.export(t, from.QueryURL, admin)
	must(t, err)
	wantPhrases(t, script, "EVERY '2h'", "'maxStaleness' = '5m'", "'it''s; “x”\u00a0--'", "PAUSE;")
	if seen, err := from.export(t, from.AdminURL, "denied:secret"); seen != "" || err == nil {
		t.Errorf("a caller without rights gets %q, %v", seen, err)
	}

	to.created = from.created
	must(t, console.Run(t.Context(), console.Config{
		Connection: console.Connection{URL: to.AdminURL, Auth: admin}, In: strings.NewReader(script), Out: t.Output(), Status: t.Output(),
	}))
	script = strings.Replace(script, " -- the end; really", "", 1) // which decant sql does not send
	if again, err := to.export(t, to.AdminURL, admin); again != script || err != nil {
		t.Errorf("loaded\n%s\nand got\n%s\n%v", script, again, err)
	}
	to.settle(t, rewritten, shopTotals, shop.name)
}
