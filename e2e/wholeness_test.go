package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

// countedByDay is a view that only REFRESH builds.
const countedByDay = "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, city, COUNT(*) AS n FROM %s GROUP BY d, city"

// countsAll fails unless reading a countedByDay view by name gives the broker's count of the table.
func (d *decant) countsAll(t testing.TB, view, table string) error {
	t.Helper()
	got := d.query(t, answers.Query{SQL: "SELECT SUM(n) AS total FROM " + view})
	if err := got.Err(); err != nil {
		return err
	}
	return sameObjects(objectsOf(got), d.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + table}))
}

// abandon sends a statement, and leaves once it has come to a request that holds all the words.
func (d *decant) abandon(t testing.TB, x *interceptor, statement string, words ...string) {
	t.Helper()
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	defer x.on(func(http.ResponseWriter, *http.Request) bool {
		leave()
		<-left
		return true
	}, words...)()
	defer close(left)
	reply, err := answers.Ask(ctx, http.DefaultClient, d.AdminURL+"/sql", answers.Query{SQL: statement})
	if err == nil {
		t.Errorf("%s ended before its client left: %v", statement, reply.Err())
	}
}

func TestAViewThatLacksABucketIsRefusedAfterARestart(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.launchView(t, fmt.Sprintf(countedByDay, shop.name))
	mend := x.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload)
	if d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err() == nil {
		t.Fatal("the refresh did not fail")
	}

	release := x.hold(partUpload) // so that only the catalog can know of the failure
	defer release()
	d.stop()
	mend()
	d.start(t)
	err := d.query(t, answers.Query{SQL: "SELECT SUM(n) FROM " + view}).Err()
	if err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatalf("reading the view gives the error %v, want the build's", err)
	}
	release()
	eventually(t, func() error { return d.countsAll(t, view, shop.name) })
}

func TestAFailingPassLeavesTheOldEditionReadable(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, countedByDay, shop.name)
	before := c.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + shop.name})
	shop.upload(t, "later", shopRows(3)[144:])
	secondDay := time.UnixMilli(day0 + day).UTC().Format("20060102T")
	mend := x.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload, secondDay)
	if d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err() == nil {
		t.Fatal("the refresh did not fail")
	}
	d.restart(t)
	got := d.query(t, answers.Query{SQL: "SELECT SUM(n) AS total FROM " + view})
	must(t, got.Err())
	must(t, sameObjects(objectsOf(got), before))
	mend()
	eventually(t, func() error { return d.countsAll(t, view, shop.name) })
}

func TestAViewThatCannotFollowItsTableSaysWhy(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "AS SELECT city, COUNT(*) AS n, SEGMENTPARTITIONEDDISTINCTCOUNT(amount) AS amounts FROM %s GROUP BY city", shop.name)
	before := c.ask(t, answers.Query{SQL: "SELECT COUNT(*) AS total FROM " + shop.name})
	mend := x.answer(http.StatusInternalServerError, []byte("the disk is full"), partUpload)
	shop.upload(t, "later", shopRows(3)[144:])

	total := "SELECT SUM(n) AS total FROM " + view
	eventually(t, func() error {
		if reply := d.query(t, answers.Query{SQL: total}); reply.Err() == nil || !strings.Contains(reply.Err().Error(), "the disk is full") {
			return fmt.Errorf("got %s, want the build's error", reply.Body)
		}
		return nil
	})
	must(t, sameObjects(objectsOf(d.query(t, answers.Query{SQL: "SET maxStalenessMs = 3600000; " + total})), before))
	mend()
	eventually(t, func() error { return d.countsAll(t, view, shop.name) })
}

func TestARefreshGoesOnWithoutItsClient(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	shop, x := c.newShop(t, "", 2), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.launchView(t, fmt.Sprintf(countedByDay, shop.name))
	d.abandon(t, x, "REFRESH MATERIALIZED VIEW "+view, buildOnly)
	eventually(t, func() error { return d.countsAll(t, view, shop.name) })

	shop.upload(t, "day2", shopRows(2))
	byHour := strings.Replace(countedByDay, "'DAY'", "'HOUR'", 1)
	d.abandon(t, x, fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s "+byHour, view, shop.name), partUpload)
	eventually(t, func() error { return d.countsAll(t, view, shop.name) })
}
