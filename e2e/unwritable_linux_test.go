package e2e

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"decant/internal/verify/answers"
)

func TestAnUnwritableCatalogFailsNoRead(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, p := c.newShop(t, "", 1), c.startProcess(t, "--controller="+c.controller)
	p.awaitAdminHealth(t, http.StatusOK, "OK")
	view := p.build(t, shopDaily, shop.name)
	t.Cleanup(func() { p.dropViews(t) })
	byName := answers.Query{SQL: "SELECT SUM(n) FROM " + view + " WHERE d = 1771804800000"}
	built := p.query(t, byName)
	must(t, built.Err())

	var usual unix.Rlimit
	must(t, unix.Prlimit(p.command.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	limitFiles := func(limit unix.Rlimit) { must(t, unix.Prlimit(p.command.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil)) }
	limitFiles(unix.Rlimit{Cur: 0, Max: usual.Max}) // as a full disk
	defer limitFiles(usual)
	shop.upload(t, "later", shopRows(2)[144:])
	p.awaitBuildError(t, view, "file too large")

	must(t, answers.Diff(p.query(t, byName), built, answers.Tolerance{}))
	p.settle(t, rewritten, shopTotals, shop.name)
	limitFiles(usual)
	p.awaitBuckets(t, view, 2, 0)
}
