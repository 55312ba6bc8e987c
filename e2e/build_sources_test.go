package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// Segments keep the range of time that was recorded for the table's earlier time column.
func TestAViewOfATableWhoseTimeColumnWasChanged(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newBatch(t, func(schema, config object) {
		schema["dateTimeFieldSpecs"] = append(schema["dateTimeFieldSpecs"].([]object),
			object{"name": "loaded", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"})
		config["segmentsConfig"].(object)["timeColumnName"] = "loaded"
	})
	load := func(segment string, on int64, rows []object) {
		for _, row := range rows {
			row["loaded"] = day0 + on*day
		}
		s.upload(t, segment, rows)
	}
	load("prompt", 1, dayRows(1, 0))
	load("late", 3, slices.Concat(dayRows(0, 1), dayRows(1, 2)))
	s.config["segmentsConfig"].(object)["timeColumnName"] = "ts"
	s.putSchemaAndConfig(t)
	load("since", 4, dayRows(4, 3))

	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL %s", s.hourlyDefinition())
	d.wantSameRows(t, answers.Query{SQL: "SELECT SUM(total) FROM " + view}, "SELECT SUM(amount) FROM "+s.name)
	d.restart(t)
	d.settle(t, rewritten, "%s", s.totals())
	if got := d.bucketMap(t, view); got != "0:VALID 1:VALID 4:VALID" {
		t.Errorf("after a restart the buckets are %s", got)
	}

	// A segment that was written since counts only where it is recorded.
	s.deleteSegment(t, "since")
	d.awaitBucketMap(t, view, "0:VALID 1:VALID 4:STALE")
}

// Before Pinot 1.5, the route for a table's segments asks every server about each of them.
func TestABuildAsksOnlyAboutItsOwnSegmentsAndColumns(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, x := c.newKeptTable(t, 1), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "%s", tb.dailyView("REFRESH MANUAL"))
	x.forget()
	tb.upload(t, "added", callsOn(2, 0))
	tb.overwriteDay0(t, callsOn(3, 0))
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.expect(t, rewritten, "%s", tb.countByOrg())

	asked := x.requests(tb.name, "/metadata")
	if chosen := x.requests(tb.name, "/metadata", "columns=orgid"); len(asked) == 0 || len(chosen) < len(asked) {
		t.Errorf("not every request names the view's columns: %q", asked)
	}
	if whole := x.requests("/segments/" + tb.name + "/metadata"); len(whole) > 0 && !c.release.AtLeast(1, 5) {
		t.Errorf("the controller was asked about the whole table: %q", whole)
	}
}

// noRoute is what a broker answers for a table of another tenant.
const noRoute = `{"exceptions":[{"errorCode":410,"message":"BrokerResourceMissingError"}],"numServersQueried":0,"numServersResponded":0}`

func TestViewsThatAnotherTenantsBrokersServe(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, ofTable, ofViews := c.newBatch(t, nil), c.newInterceptor(t), c.newInterceptor(t)
	s.upload(t, "first", dayRows(0, 0))
	ofTable.answer(http.StatusOK, []byte(noRoute), "/query", "decant_mv_")
	ofViews.answer(http.StatusOK, []byte(noRoute), "/query", s.name)
	d := c.startDecant(t, func(config *app.Config) { config.Broker = []string{ofTable.broker, ofViews.broker} })
	view := d.build(t, "REFRESH MANUAL %s", s.hourlyDefinition())

	s.upload(t, "second", dayRows(0, 1))
	ofTable.forget()
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	if again := ofTable.requests(buildOnly, "'first'"); len(again) > 0 {
		t.Errorf("the added segment was not merged into the old parts: %s", again[0])
	}
	stacked := d.build(t, "AS SELECT SUM(total) AS total FROM %s", view)
	d.wantSameRows(t, answers.Query{SQL: "SELECT total FROM " + stacked}, "SELECT SUM(amount) FROM "+s.name)
}

// Behind a load balancer, the checks may reach one broker and the read another, which lacks the segments.
func TestABuildTakesNoReplyFromASecondBrokerAtTheSameURL(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, x := c.newBatch(t, nil), c.newInterceptor(t)
	s.upload(t, "first", dayRows(0, 0))
	d := c.startDecant(t, x.attach)
	query := fmt.Sprintf("SELECT kind, SEGMENTPARTITIONEDDISTINCTCOUNT(id) AS ids FROM %s GROUP BY kind", s.name)
	view := d.launchView(t, "REFRESH MANUAL AS "+query)

	var strayed atomic.Bool
	x.on(func(w http.ResponseWriter, _ *http.Request) bool {
		if strayed.Swap(true) {
			return true
		}
		_, _ = io.WriteString(w, `{"brokerId":"Broker_other_8099","exceptions":[],"numServersQueried":0,"numServersResponded":0}`)
		return false
	}, s.name, "GROUP BY")
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	if !strayed.Load() {
		t.Fatal("no read went to the second broker")
	}
	d.wantSameRows(t, answers.Query{SQL: "SELECT kind, ids FROM " + view + " ORDER BY kind"}, query+" ORDER BY kind")
}

// The broker answers the queries that its time pruner keeps away from a segment with no server.
func TestOneUnavailableSegmentStopsNoView(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	down := c.addServerThatIsDown(t)
	s := c.newBatch(t, func(_, config object) { config["routing"] = object{"segmentPrunerTypes": []string{"time"}} })
	s.upload(t, "day0", dayRows(0, 0))
	s.upload(t, "day1", dayRows(1, 0))
	d := c.startDecant(t)
	view := d.build(t, "REFRESH MANUAL %s", s.hourlyDefinition())
	whole := s.ask(t, answers.Query{SQL: "SELECT SUM(amount) AS total FROM " + s.name})

	c.editIdealState(t, s.name+"_OFFLINE", func(assigned object) { assigned["day0"] = object{down: "ONLINE"} })
	eventually(t, func() error {
		return unless(s.ask(t, answers.Query{SQL: s.totals()}).Err() != nil, "the broker still serves day0")
	})
	d.restart(t) // which forgets the rights and the brokers' settings
	recent := fmt.Sprintf("SELECT kind, SUM(amount) FROM %s WHERE ts >= %d GROUP BY kind", s.name, day0+day+1)
	d.settle(t, rewritten, "%s", recent)
	must(t, sameObjects(objectsOf(d.exec(t, "SELECT SUM(total) AS total FROM %s", view)), whole))

	s.push(t, "day2", dayRows(2, 0))
	s.awaitCount(t, rowsPerDay, "%s WHERE ts >= %d", s.name, day0+2*day)
	refreshed := d.try(t, "REFRESH MATERIALIZED VIEW %s", view)
	// An old broker gives no error if it can route none of a query's segments, so their rows seem to be gone.
	if s.ask(t, answers.Query{SQL: s.totalsBefore(day0 + day)}).Err() == nil {
		d.awaitBucketMap(t, view, "0:STALE 1:VALID 2:VALID")
	} else {
		must(t, refreshed)
		d.awaitBucketMap(t, view, "0:VALID 1:VALID 2:VALID")
	}
	d.expect(t, rewritten, "%s", recent)
	d.launchView(t, "REFRESH MANUAL "+s.hourlyDefinition())
}

// addServerThatIsDown registers a server of no tenant on a port where nothing listens, and gives its name.
// Its queries are disabled, or the multi-stage engine would send it stages of other tests.
func (c *cluster) addServerThatIsDown(t testing.TB) string {
	t.Helper()
	address := unusedAddress(t)
	port, err := strconv.Atoi(address[strings.LastIndex(address, ":")+1:])
	must(t, err)
	c.call(t, http.MethodPost, "/instances", object{"host": "127.0.0.1", "port": port, "adminPort": port, "type": "SERVER", "queriesDisabled": true})
	name := fmt.Sprint("Server_127.0.0.1_", port)
	t.Cleanup(func() { send(t, http.MethodDelete, c.controller+"/instances/"+name, c.header, nil) })
	return name
}
