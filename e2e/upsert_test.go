package e2e

import (
	"maps"
	"slices"
	"testing"
)

// revised is the second version of a row.
func revised(id, ts int64, changes object) object {
	row := streamRow(id, ts)
	row["version"] = 2
	maps.Copy(row, changes)
	return row
}

func TestUpsert(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 90, keyed: c.upserts()})
	// One segment spans three buckets, so that rows and not segments must tell which is stale.
	s.feed(t, slices.Concat(streamRows(0, 30, day0), streamRows(100, 30, day0+day), streamRows(200, 30, day0+2*day), streamRows(300, 90, day0+3*day))...)
	s.awaitSealed(t, 2)
	broker := newCheckpoint(t, c.broker)
	d := c.startDecant(t, broker.asBroker)
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	d.expect(t, rewritten, "%s", s.totals())
	lost := func(t *testing.T, days ...int64) {
		t.Helper()
		d.expect(t, "", "%s", s.totals())
		d.awaitStaleDays(t, view, days...)
		d.expect(t, rewritten, "%s", s.totals())
		d.expectRebuilt(t, view, days...)
		d.expect(t, rewritten, "%s", s.totals())
	}

	t.Run("an update", func(t *testing.T) {
		s.feed(t, revised(100, day0+day, object{"amount": 5000}))
		lost(t, 1)
	})
	t.Run("a key moves to another group", func(t *testing.T) {
		s.feed(t, revised(0, day0, object{"kind": "other"}), revised(300, day0+3*day, object{"kind": "k1"}))
		lost(t, 0, 3)
	})
	t.Run("a key moves to another bucket", func(t *testing.T) {
		s.feed(t, revised(201, day0+hour, nil))
		d.expect(t, rewritten, "%s", s.totalsBefore(day0+day)) // where it went
		lost(t, 2)
	})
	t.Run("an update under a plan", func(t *testing.T) {
		d.askAcross(t, broker, s.name, s.totals(), func() { s.feed(t, revised(1, day0+3*day, nil)) })
		lost(t, 0)
	})
	t.Run("rows that supersede no sealed one", func(t *testing.T) {
		s.feed(t, revised(102, day0, object{"version": 0}), streamRow(900, day0), revised(900, day0+day, nil))
		d.expect(t, rewritten, "%s", s.totals())
		d.expectRebuilt(t, view)
	})
	t.Run("a delete", func(t *testing.T) {
		c.needs(t, 1, 0, "deletes in upsert tables")
		s.produce(t, revised(103, day0+day, object{"deleted": true}))
		s.awaitCount(t, 0, "%s WHERE id = 103", s.name)
		lost(t, 1)
	})
	t.Run("the new versions are sealed", func(t *testing.T) {
		s.feed(t, streamRows(400, 90, day0+3*day+2*hour)...)
		s.awaitSealed(t, 3)
		d.expect(t, rewritten, "%s", s.totals())
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		d.expect(t, rewritten, "%s", s.totals())
		s.feed(t, revised(100, day0+2*day, object{"version": 3}))
		lost(t, 1)
	})
}

func TestSteadyUpdatesOfOneDayLeaveTheOthersInUse(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 90, keyed: c.upserts()})
	s.feed(t, slices.Concat(streamRows(0, 60, day0), streamRows(100, 31, day0+day))...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t)
	view := s.hourlyView(t, d, "REFRESH MANUAL")
	update := func(id int64) { s.feed(t, revised(id, day0+day, object{"amount": 5000})) }

	update(100)
	d.expect(t, "", "%s", s.totals())
	d.awaitStaleDays(t, view, 1)
	for id := int64(101); id < 105; id += 2 {
		update(id)
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		update(id + 1)
		d.expect(t, rewritten, "%s", s.totals())
	}
}

// offlineUpserts edits an OFFLINE table so that a later segment's rows replace those with the same id.
func (c *cluster) offlineUpserts(schema, config object) {
	schema["primaryKeyColumns"], config["routing"] = []string{"id"}, object{"instanceSelectorType": "strictReplicaGroup"}
	config["tableIndexConfig"] = object{"segmentPartitionConfig": object{"columnPartitionMap": object{"id": object{"functionName": "Modulo", "numPartitions": 1}}}}
	maps.Copy(config, c.upserts())
}

func TestUpsertOnOfflineTable(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "upserts on OFFLINE tables")
	s := c.newBatch(t, c.offlineUpserts)
	s.upload(t, "old", streamRows(0, 60, day0))
	s.upload(t, "new", streamRows(100, 60, day0+day))
	controller := newCheckpoint(t, c.controller)
	d := c.startDecant(t, controller.asController)
	view := s.hourlyView(t, d, "")
	d.expect(t, rewritten, "%s", s.totals())

	release := controller.blind(t, s.name)
	s.upload(t, "moved", []object{revised(0, day0+day, nil)})
	s.awaitRows(t, "old", 59)
	d.expect(t, "", unconfirmed+"%s", s.totals())
	release()
	d.settle(t, rewritten, "%s", s.totals())
	d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
	d.awaitMaterialized(t, view, 120)
	d.expect(t, rewritten, "%s", s.totals())
}

func TestDedup(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	s := c.newStream(t, streamSpec{segmentRows: 60, keyed: object{"dedupConfig": object{"dedupEnabled": true, "hashFunction": "NONE"}}})
	s.feed(t, streamRows(0, 60, day0)...)
	s.awaitSealed(t, 1)
	d := c.startDecant(t)
	view := s.hourlyView(t, d, "")

	s.feed(t, revised(5, day0+day, nil), streamRow(6, day0), streamRow(60, day0))
	s.awaitCount(t, 61, "%s", s.name)
	d.expect(t, rewritten, "%s", s.totals())

	s.feed(t, streamRows(50, 80, day0+hour)...) // 11 repeat a key
	d.awaitMaterialized(t, view, 120)
	d.expect(t, rewritten, "%s", s.totals())
}
