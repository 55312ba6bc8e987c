package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/app"
	"decant/internal/ddl/uninstall"
	"decant/internal/pinot"
	"decant/internal/pinot/zookeeper"
)

func (d *decant) uninstall(t *testing.T, options uninstall.Options) (output string, err error) {
	var out strings.Builder
	options.Out = &out
	err = app.Uninstall(t.Context(), d.config, options)
	return out.String(), err
}

// wantTables checks which of some tables, and of their schemas, exist.
func (c *cluster) wantTables(t *testing.T, exist bool, names ...pinot.TableName) {
	t.Helper()
	tables, err := c.client.AllTables(t.Context())
	must(t, err)
	for _, name := range names {
		status, _ := send(t, http.MethodGet, c.controller+"/schemas/"+string(name), c.header, nil)
		if slices.Contains(tables, name) != exist || (status == http.StatusOK) != exist {
			t.Errorf("table %s exists: %t, and its schema gives HTTP %d", name, slices.Contains(tables, name), status)
		}
	}
}

func TestUninstallDeletesWhatDecantMadeAndNothingElse(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, d, other := c.newShop(t, "", 1), c.startDecant(t), c.startDecant(t)
	lookalike := pinot.TableName(c.newTable(t, tableSpec{name: "decant_mv_theirs_" + string(catalog.NewID()), dimensions: "k STRING"}).name)
	view := d.build(t, "PROPERTIES ('retention' = '9000d') "+shopDaily, shop.name)
	stacked := d.build(t, "AS SELECT city, MAX(total) AS best FROM %s GROUP BY city", view)
	own := []pinot.TableName{d.clearAway(t, view), d.clearAway(t, stacked)}
	foreign := other.clearAway(t, other.build(t, shopDaily, shop.name))
	owner, _ := c.labelOf(t, foreign)
	agreed := uninstall.Options{Confirm: uninstall.Word, DiscardHistory: true}
	refuses := func(options uninstall.Options, phrases ...string) {
		t.Helper()
		output, err := d.uninstall(t, options)
		wantPhrases(t, fmt.Sprint(output, err), phrases...)
		c.wantTables(t, true, own...)
	}
	refuses(agreed, "in use by another process")
	d.stop()
	refuses(uninstall.Options{Confirm: uninstall.Word}, "may hold history", "--discard-history")
	refuses(uninstall.Options{DiscardHistory: true}, "table "+string(own[0]), "view "+stacked, "nothing was deleted", "--confirm uninstall")
	refuses(uninstall.Options{DiscardHistory: true, Keyboard: strings.NewReader("y\n")}, "Type uninstall", "nothing was deleted")

	output, err := d.uninstall(t, uninstall.Options{DiscardHistory: true, Keyboard: strings.NewReader("uninstall\r\n")})
	must(t, err)
	wantPhrases(t, output, "Deleted the catalog", owner+", kept in", string(foreign))
	c.wantTables(t, false, own...)
	c.wantTables(t, true, foreign, lookalike, pinot.TableName(shop.name))

	// With no catalog left, it still deletes the tables of one that is named.
	other.stop()
	agreed.AlsoCatalog = []catalog.ID{catalog.ID(owner)}
	_, err = d.uninstall(t, agreed)
	must(t, err)
	c.wantTables(t, false, foreign)
	c.wantTables(t, true, lookalike, pinot.TableName(shop.name))
	if left, err := os.ReadDir(d.config.DataDir); err != nil || len(left) > 0 {
		t.Errorf("the data folder holds %v (%v)", left, err)
	}
}

func TestUninstallErasesACatalogInZooKeeper(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	chroot := "/" + unique("uninstall") // which keeps it apart from the catalog that other tests share
	shop, d := c.newShop(t, "", 1), c.startDecant(t, func(config *app.Config) { config.ZK = c.zooKeeper + chroot })
	conn, _, _, err := zookeeper.Connect(c.zooKeeper, nil, slog.New(slog.DiscardHandler))
	must(t, err)
	defer conn.Close()
	d.exec(t, "CREATE MATERIALIZED VIEW kept_in_zk REFRESH MANUAL "+shopDaily, shop.name)
	storage := d.clearAway(t, "kept_in_zk")

	_, err = d.uninstall(t, uninstall.Options{Confirm: uninstall.Word})
	wantPhrases(t, fmt.Sprint(err), "run the command again")
	d.stop()
	_, err = d.uninstall(t, uninstall.Options{Confirm: uninstall.Word})
	must(t, err)
	output, err := d.uninstall(t, uninstall.Options{})
	must(t, err)
	wantPhrases(t, output, "nothing to delete")
	c.wantTables(t, false, storage)
	must(t, conn.Delete(chroot, -1)) // which fails if anything is left in it
}
