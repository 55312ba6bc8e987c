package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func recalled(reply *answers.Reply) bool {
	return bytes.Contains(reply.Body, []byte(`"edgesFromMemory":true`))
}

// awaitTrips asks until a query gets the broker's answer with its edges from memory, and with that many scans
// of a table by the plan. Every answer on the way must be right too.
func (d *decant) awaitTrips(t *testing.T, broker *checkpoint, table string, trips int, query string) {
	t.Helper()
	eventually(t, func() error {
		broker.take()
		reply := d.expect(t, rewritten, "%s", query)
		sent := 0
		for _, request := range broker.take() {
			if strings.Contains(request.sql, `FROM "`+table+`" WHERE`) && !strings.Contains(request.sql, "$docId") {
				sent++
			}
		}
		return unless(t.Failed() || recalled(reply) && sent == trips, "%d queries of the table, want %d: %s", sent, trips, reply.Body)
	})
}

func raggedTotals(table string, from int64) string {
	return fmt.Sprintf("SELECT kind, COUNT(*), SUM(amount) FROM %s WHERE ts >= %d AND ts <= %d GROUP BY kind ORDER BY kind", table, from, day0+9*day)
}

func TestEdgesComeFromMemoryUntilTheTableChanges(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, broker := c.newBatch(t, nil), newCheckpoint(t, c.broker)
	s.upload(t, "first", streamRows(0, 1440, day0))
	s.upload(t, "second", streamRows(1440, 700, day0+day))
	d := c.startDecant(t, withMemory, broker.asBroker)
	d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, kind, SUM(amount) AS total FROM %s GROUP BY d, kind", s.name)

	// The lower edge is some whole hours and a part of one. Its end falls on a row, and just beside one.
	for _, from := range []int64{day0 + 20*hour + 7*minute, day0 + 20*hour + 7*minute + 1, day0 + 20*hour + 7*minute - 1} {
		d.awaitTrips(t, broker, s.name, 0, raggedTotals(s.name, from))
	}

	query := raggedTotals(s.name, day0+20*hour+7*minute)
	for _, change := range []func(){
		func() { s.upload(t, "first", streamRows(5000, 1400, day0+13)) },
		func() { s.upload(t, "late", streamRows(7000, 30, day0+20*hour)) },
		func() { s.upload(t, "third", streamRows(8000, 300, day0+2*day)) },
		func() { s.deleteSegment(t, "late") },
	} {
		change()
		d.settle(t, "", "SET maxStalenessMs = 0; %s", query)
		eventually(t, func() error {
			return unless(recalled(d.expect(t, "", "%s", query)) || t.Failed(), "the edge is not in memory again")
		})
	}
}

func TestAStreamTakesOneQueryOrNone(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, broker := c.newStream(t, streamSpec{segmentRows: 500}), newCheckpoint(t, c.broker)
	s.feed(t, streamRows(0, 1100, day0)...)
	s.awaitSealed(t, 2)
	d := c.startDecant(t, withMemory, broker.asBroker)
	view := d.build(t, "AS SELECT DATETRUNC('HOUR', ts) AS h, kind, SUM(amount) AS total FROM %s GROUP BY h, kind", s.name)
	query := raggedTotals(s.name, day0+2*hour+7*minute)
	d.awaitTrips(t, broker, s.name, 1, query)

	// Late rows, on both sides of the edge's end, show at once.
	s.feed(t, streamRow(1100, day0+2*hour+6*minute), streamRow(1101, day0+2*hour+8*minute), streamRow(1102, day0+5*hour))
	d.expect(t, rewritten, "%s", query)

	// A commit between the plan and its query has the plan start again.
	d.awaitTrips(t, broker, s.name, 1, query)
	d.askAcross(t, broker, s.name, query, func() {
		s.feed(t, streamRows(1103, 450, day0+20*hour)...)
		s.awaitSealed(t, 3)
	})
	d.awaitMaterialized(t, view, 1500)
	d.awaitTrips(t, broker, s.name, 1, query)

	// With staleness allowed, the tail is kept too. It is read again once it is too old.
	d.awaitTrips(t, broker, s.name, 0, "SET maxStalenessMs = 20000; "+query)
	s.feed(t, streamRow(2000, day0+6*hour))
	d.expect(t, rewritten, "%s", query)
	d.settle(t, rewritten, "SET maxStalenessMs = 500; %s", query)

	// It gains only the new rows each time, so none may be missed or read twice.
	for id := range int64(4) {
		s.feed(t, streamRows(2100+10*id, id+1, day0+7*hour)...)
		d.settle(t, rewritten, "SET maxStalenessMs = 500; %s", query)
		d.awaitTrips(t, broker, s.name, 0, "SET maxStalenessMs = 500; "+query)
	}

	// A tail whose hour has rows on both sides of a bound cannot answer.
	s.feed(t, streamRow(2001, day0+2*hour+minute), streamRow(2004, day0+2*hour+9*minute))
	d.settle(t, rewritten, "SET maxStalenessMs = 500; %s", query)
	for range 20 {
		d.expect(t, rewritten, "SET maxStalenessMs = 500; %s", query)
	}
}

func TestAHybridTableTakesOneQueryOrNone(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s, broker := c.newStream(t, streamSpec{segmentRows: 500, hybrid: true}), newCheckpoint(t, c.broker)
	s.feed(t, streamRows(0, 1700, day0+2*day)...)
	s.awaitSealed(t, 3)
	for i := range int64(4) {
		s.upload(t, fmt.Sprint("day", i), corrected(streamRows(5000+1000*i, 700, day0+i*day)))
	}
	s.awaitCount(t, 2100, "%s WHERE amount > 10000", s.name)
	d := c.startDecant(t, withMemory, broker.asBroker)
	d.build(t, "AS SELECT DATETRUNC('HOUR', ts) AS h, kind, SUM(amount) AS total FROM %s GROUP BY h, kind", s.name)
	query := raggedTotals(s.name, day0+2*hour+7*minute)
	d.awaitTrips(t, broker, s.name, 1, query)
	d.awaitTrips(t, broker, s.name, 0, "SET maxStalenessMs = 20000; "+query)
}
