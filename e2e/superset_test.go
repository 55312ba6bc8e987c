//go:build clients

package e2e

import (
	"fmt"
	"testing"
)

func TestSuperset(t *testing.T) {
	c := realPinot(t)
	python, spec := pythonWith(t, "superset"), shopSpec
	spec.time = "ts TIMESTAMP"
	shop, d := c.newTable(t, spec), c.startDecant(t)
	shop.upload(t, "rows", shopRows(6))
	d.build(t, shopDaily, shop.name)
	uri := func(broker, controller string) string {
		return fmt.Sprintf("pinot://%s/query/sql?controller=%s/", hostOf(broker), controller)
	}
	output := runProgram(t, python, "testdata/superset/charts.py", t.TempDir(), shop.name, uri(c.broker, c.controller), uri(d.QueryURL, d.AdminURL))
	wantSameResults(t, resultLines(output), 2)
	d.wantHits(t, 4)
}
