package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/internal/build"
	"decant/internal/verify/answers"
)

// patchScene is some tables, and views that must follow them by patches alone.
type patchScene struct {
	*decant
	log     *upkeepLog
	outlets *outlets
	tables  []*linked
	views   []followed
}

func (c *cluster) newPatchScene(t *testing.T, tables ...*linked) *patchScene {
	t.Helper()
	s := &patchScene{log: &upkeepLog{}, outlets: newOutlets(t), tables: tables}
	for _, table := range tables {
		table.await(t)
	}
	s.decant = c.startDecant(t, s.log.attach, s.outlets.allow)
	return s
}

func (s *patchScene) add(t *testing.T, format string, args ...any) followed {
	t.Helper()
	view := s.follow(t, format, args...)
	s.views = append(s.views, view)
	return view
}

// step makes a change, and checks that all the views follow it. Only those that are named may be rebuilt.
func (s *patchScene) step(t *testing.T, name string, change func(), mayRebuild ...followed) {
	t.Helper()
	for _, view := range s.views {
		s.log.take(view.name)
	}
	change()
	for _, table := range s.tables {
		table.await(t)
	}
	s.awaitEqual(t, s.views...)
	for _, view := range mayRebuild {
		s.log.take(view.name)
	}
	for _, view := range s.views {
		if rebuilt := s.log.take(view.name); rebuilt > 0 {
			t.Errorf("%s: %s was rebuilt", name, view.query)
		}
	}
}

const patchedRows = build.LeastPatchedRows + 500

func TestJoinsOfUpsertsArePatched(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	random := rand.New(rand.NewPCG(1, 1))
	orders := c.newLinked(t, random, linkedSpec{rows: patchedRows, links: 1000, kinds: 5, segmentRows: 4000, partitions: 2})
	customers := c.newLinked(t, random, linkedSpec{rows: 1000, links: 100, kinds: 50, segmentRows: 700})
	regions := c.newLinked(t, random, linkedSpec{rows: 100, links: 10, kinds: 20})
	s := c.newPatchScene(t, orders, customers, regions)
	rows := s.add(t, "SELECT o.id, o.amount, c.kind, r.kind AS region FROM %s o LEFT JOIN %s c ON o.link = c.id LEFT JOIN %s r ON c.link = r.id",
		orders.name, customers.name, regions.name)
	grouped := s.add(t, "SELECT r.kind, MAX(o.amount) AS most, SUM(o.amount) AS total, COUNT(DISTINCT o.link) AS buyers FROM %s o JOIN %s c ON o.link = c.id JOIN %s r ON c.link = r.id GROUP BY r.kind",
		orders.name, customers.name, regions.name)
	padded := s.add(t, "SELECT c.kind, COUNT(*) AS n FROM %s o LEFT JOIN %s c ON o.link = c.id GROUP BY c.kind HAVING COUNT(*) > 9", orders.name, customers.name)
	s.exec(t, "%s", s.outlets.toTopic("groups", grouped.name))

	s.step(t, "an update", func() { orders.write(t, orders.with(7, object{"amount": int64(900)})) })
	s.step(t, "the greatest row is deleted, and another moves", func() {
		orders.write(t, orders.with(7, object{"deleted": true}), orders.with(8, object{"link": int64(3)}), orders.newRow())
	})
	s.step(t, "customers move", func() {
		customers.write(t, customers.with(3, object{"kind": "o'é "}), customers.with(4, object{"link": int64(5)}))
	})
	s.step(t, "rows lose their last match", func() { customers.write(t, customers.with(3, object{"deleted": true})) }, padded)
	s.step(t, "they gain their first", func() { customers.write(t, customers.with(3, nil)) }, padded)
	s.step(t, "a dimension is uploaded again", func() {
		regions.write(t, regions.with(5, object{"kind": "new"}), regions.with(6, object{"deleted": true}))
	})
	s.outlets.awaitTopic(t, "groups", func() *answers.Reply {
		return c.ask(t, answers.Query{SQL: grouped.query, Options: "useMultistageEngine=true"})
	})
	s.step(t, "a commit comes between changes", func() {
		orders.write(t, orders.with(9, object{"amount": int64(700)}))
		orders.commit(t)
		orders.write(t, orders.with(9, object{"link": int64(4)}), orders.with(10, object{"amount": int64(800)}))
	})
	s.step(t, "changes come while Decant is down", func() {
		s.stop()
		orders.write(t, orders.with(11, object{"link": int64(5)}), orders.with(11, object{"link": int64(6)}))
		s.start(t)
	})
	s.step(t, "a fifth of the rows change", func() {
		var changes []object
		for id := range int64(2500) {
			changes = append(changes, orders.with(id, object{"amount": int64(61)}))
		}
		orders.write(t, changes...)
	})
	s.step(t, "a segment is removed", func() {
		gone := customers.sealed(t)[0]
		customers.dropSealed(t, gone.Name)
		for id, row := range customers.latest {
			if row["version"].(int64) <= gone.Rows {
				delete(customers.latest, id)
			}
		}
	}, s.views...)

	explained := fmt.Sprint(s.exec(t, "EXPLAIN CREATE MATERIALIZED VIEW %s AS %s", unique("v"), rows.query).ResultTable.Rows)
	for _, want := range []string{
		fmt.Sprintf("input %s a change is patched in: the old and new versions of its changed keys lead to values of id", orders.name),
		fmt.Sprintf("its added and replaced rows lead through %s and %s to values of id", customers.name, orders.name),
		fmt.Sprintf("rebuild %s when a segment is replaced, moved, compacted or removed", customers.name),
	} {
		if !strings.Contains(explained, want) {
			t.Errorf("EXPLAIN CREATE does not say %q: %s", want, explained)
		}
	}
}

func TestBucketsAndStackedViewsArePatched(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	random := rand.New(rand.NewPCG(2, 2))
	events := c.newLinked(t, random, linkedSpec{rows: patchedRows, links: 300, kinds: 5, segmentRows: 4000, appendOnly: true})
	users := c.newLinked(t, random, linkedSpec{rows: 300, links: 10, kinds: 30, segmentRows: 1000})
	s := c.newPatchScene(t, events, users)
	joined := s.add(t, "SELECT e.id, e.link, e.amount, u.kind FROM %s e JOIN %s u ON e.link = u.id", events.name, users.name)
	s.add(t, "SELECT CAST(DATETRUNC('HOUR', e.ts) AS BIGINT) AS hr, u.kind, SUM(e.amount) AS total FROM %s e JOIN %s u ON e.link = u.id GROUP BY 1, 2", events.name, users.name)
	s.views[1].columns = "CAST(hr AS BIGINT) AS hr, kind, total"
	const ranking = "SELECT id, link, kind, amount, ROW_NUMBER() OVER (PARTITION BY link ORDER BY id DESC) AS place FROM %s"
	const summing = "SELECT kind, SUM(amount * place) AS total FROM %s GROUP BY kind"
	ranked := s.add(t, ranking, joined.name)
	s.views[2].query = fmt.Sprintf(ranking, "("+joined.query+") AS j")
	s.add(t, summing, ranked.name)
	s.views[3].query = fmt.Sprintf(summing, "("+s.views[2].query+") AS r")
	if buckets := len(s.describe(t, joined.name).Runtime.Partitions); buckets < 3 {
		t.Fatalf("the view has %d buckets, so their patches go untested", buckets)
	}

	s.step(t, "rows come for an old day and a new one", func() {
		events.write(t, events.with(20_000, object{"ts": day0 + hour}), events.with(20_001, object{"ts": day0 + 9*day}))
	})
	s.step(t, "a user changes in every bucket", func() { users.write(t, users.with(5, object{"kind": "other"}), users.with(6, object{"deleted": true})) })
	s.step(t, "a commit", func() {
		events.commit(t)
		events.awaitSealed(t, 3)
		events.write(t, events.newRow())
	})
	s.step(t, "many small patches are merged", func() {
		for range 12 {
			events.write(t, events.with(events.newRow()["id"].(int64), object{"ts": day0, "link": int64(5)}))
			events.await(t)
			s.exec(t, "REFRESH MATERIALIZED VIEW %s", joined.name)
		}
	})
	// The plan of a read names the segments of the view's edition.
	plan := fmt.Sprint(s.query(t, answers.Query{SQL: "EXPLAIN REWRITE SELECT * FROM " + joined.name}).ResultTable.Rows)
	segments := slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\d{8}T\d{6}_\w+`).FindAllString(plan, -1))))
	if len(segments) == 0 || len(segments) > 15 {
		t.Errorf("after its patches the view has %d segments: %s", len(segments), plan)
	}
}

func TestANullThatBecomesTheDefaultIsPatched(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	items := c.newLinked(t, rand.New(rand.NewPCG(5, 5)), linkedSpec{rows: patchedRows, links: 10, kinds: 5, edit: storeNulls})
	items.await(t) // a server may miss an upload that comes while it loads the last
	items.write(t, items.with(1, object{"kind": nil}))
	s := c.newPatchScene(t, items)
	view := s.add(t, "SELECT a.id, b.amount FROM %[1]s a JOIN %[1]s b ON a.link = b.id WHERE a.kind IS NULL OR a.id = 0", items.name)
	if rows := firstCount(s.query(t, answers.Query{SQL: "SELECT COUNT(*) FROM " + view.name})); rows != 2 {
		t.Fatalf("the view has %d rows, want 2", rows)
	}
	s.step(t, "a null becomes the default", func() {
		items.latest[1]["kind"] = "null" // in place, since a new version would show the change
		items.write(t)
		items.awaitCount(t, 0, "%s WHERE kind IS NULL", items.name)
	})
}

func TestABuildThatStartsAgainWithFinerSlicesHasEachRowOnce(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	orders := c.newLinked(t, rand.New(rand.NewPCG(6, 6)), linkedSpec{rows: patchedRows, links: 10, kinds: 2, segmentRows: 20_000})
	s := c.newPatchScene(t, orders)
	query := fmt.Sprintf("SELECT a.kind, a.amount + b.amount AS total FROM %[1]s a JOIN %[1]s b ON a.link = b.id", orders.name)
	s.awaitEqual(t, followed{name: s.build(t, "PROPERTIES ('maxNumRecordsPerSegment' = '4000') AS %s", query), query: query})
}

// A build and a patch take many queries, and rows go on moving between the groups meanwhile.
func TestARowThatMovesBetweenGroupsCountsOnceInEveryEdition(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	const groups = 3000
	random := rand.New(rand.NewPCG(7, 7))
	orders := c.newLinked(t, random, linkedSpec{rows: patchedRows, links: groups, kinds: 5, segmentRows: 6000})
	customers := c.newLinked(t, random, linkedSpec{rows: groups, links: groups, kinds: 5, segmentRows: 20_000})
	// Each order that is deleted has a late twin with a lower version, which never counts.
	const deleted = 500
	for id := range int64(deleted) {
		orders.write(t, orders.with(id, object{"deleted": true}))
		orders.produce(t, orders.with(id, object{"version": 0}))
	}
	s := c.newPatchScene(t, orders, customers)

	moving, stop := context.WithCancel(t.Context())
	var mover sync.WaitGroup
	mover.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); moving.Err() == nil; <-tick {
			orders.write(t, orders.with(deleted+random.Int64N(patchedRows-deleted), object{"link": random.Int64N(groups)}))
			orders.write(t, orders.with(random.Int64N(deleted), object{"deleted": true}))
			customers.write(t, customers.with(random.Int64N(groups), object{"link": random.Int64N(groups)}))
		}
	})
	defer mover.Wait()
	defer stop()
	for _, query := range []string{
		fmt.Sprintf("SELECT c.link, COUNT(*) AS n, MAX(o.version) AS latest FROM %s o JOIN %s c ON o.link = c.id GROUP BY c.link", orders.name, customers.name),
		fmt.Sprintf("SELECT link, 1 AS n, version AS latest FROM %s", orders.name),
	} {
		view := s.build(t, "PROPERTIES ('maxNumRecordsPerSegment' = '1500') AS %s", query)
		s.log.take(view)
		seen := map[string]bool{}
		eventually(t, func() error {
			reply := s.query(t, answers.Query{SQL: "SELECT SUM(n), MAX(latest) FROM " + view})
			must(t, reply.Err())
			if got := firstCount(reply); got != patchedRows-deleted {
				t.Fatalf("edition %d of %s counts %d orders, want %d", len(seen), query, got, patchedRows-deleted)
			}
			seen[fmt.Sprint(reply.ResultTable.Rows[0][1])] = true
			return unless(len(seen) > 8, "the view has had only %d editions", len(seen))
		})
		if rebuilt := s.log.take(view); rebuilt >= len(seen)-1 {
			t.Errorf("%s was rebuilt %d times, so its patches went untested", query, rebuilt)
		}
		s.exec(t, "DROP MATERIALIZED VIEW %s", view)
	}
}

func TestAnOfflineUpsertTableShowsOneVersionOfEachKey(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	random := rand.New(rand.NewPCG(8, 8))
	orders := c.newLinked(t, random, linkedSpec{rows: patchedRows, links: 100, kinds: 5, segmentRows: 20_000, appendOnly: true})
	customers := c.newLinked(t, random, linkedSpec{rows: 100, links: 10, kinds: 5, edit: c.offlineUpserts})
	revise := func(segment string, id int64) {
		customers.records++
		customers.latest[id] = customers.with(id, object{"kind": segment, "version": customers.records})
		customers.push(t, segment, []object{customers.latest[id]})
	}
	customers.await(t)
	revise("first", 7)
	s := c.newPatchScene(t, orders, customers)
	query := fmt.Sprintf("SELECT o.id, c.kind FROM %s o JOIN %s c ON o.link = c.id", orders.name, customers.name)
	s.views = append(s.views, followed{name: s.build(t, "PROPERTIES ('maxNumRecordsPerSegment' = '6000') AS %s", query), query: query})
	s.awaitEqual(t, s.views...)
	s.step(t, "an order comes for a revised customer", func() { orders.write(t, orders.with(20_000, object{"link": int64(7)})) })
	s.step(t, "another is revised", func() { revise("second", 8) })
}

func TestADiamondNeverShowsOneSideAhead(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "what patches need")
	orders := c.newLinked(t, rand.New(rand.NewPCG(4, 4)), linkedSpec{rows: patchedRows, links: 300, kinds: 5, segmentRows: 20_000})
	s := c.newPatchScene(t, orders)
	top := s.add(t, "SELECT id, link, amount, version FROM %s", orders.name)
	groups := s.build(t, "AS SELECT link, MAX(version) AS latest, SUM(amount) AS total FROM %s GROUP BY link", top.name)
	rows := s.build(t, "AS SELECT id, link, amount FROM %s", top.name)
	diamond := s.build(t, "AS SELECT g.link, g.latest, g.total - SUM(r.amount) AS gap FROM %s g JOIN %s r ON g.link = r.link GROUP BY g.link, g.latest, g.total", groups, rows)

	// The stream never pauses, and the diamond must move on all the same.
	seen := map[string]bool{}
	eventually(t, func() error {
		orders.write(t, orders.with(orders.random.Int64N(patchedRows), object{"amount": orders.records}))
		reply := s.query(t, answers.Query{SQL: "SELECT MAX(ABS(gap)), MAX(latest) FROM " + diamond})
		must(t, reply.Err())
		if firstCount(reply) != 0 {
			t.Fatalf("one side is ahead: %s", reply.Body)
		}
		seen[fmt.Sprint(reply.ResultTable.Rows[0][1])] = true
		return unless(len(seen) > 3, "the diamond has shown only the versions %v", seen)
	})
}

// A release that has no patches rebuilds such a view as time passes.
func TestRowsAgeOutOfAView(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newLinked(t, rand.New(rand.NewPCG(3, 3)), linkedSpec{rows: 20, links: 4, kinds: 2, segmentRows: 1000, appendOnly: true})
	events.awaitCount(t, 20, "%s", events.name)
	log := &upkeepLog{}
	d := c.startDecant(t, log.attach)
	totals := map[string]string{} // a query for the sum of each view's amounts
	for _, query := range []string{
		"SELECT id, amount FROM %s WHERE ts >= ago('PT1H')",
		"SELECT link, SUM(amount) AS amount FROM %s WHERE now() - 3600000 <= ts GROUP BY link",
		"SELECT link, SUM(amount) FILTER (WHERE ts >= now() - INTERVAL '1' HOUR) AS amount FROM %s GROUP BY link",
	} {
		if c.release.AtLeast(1, 2) || !strings.Contains(query, "FILTER") {
			view := d.build(t, "AS "+query, events.name)
			totals[view] = "SELECT SUM(amount) FROM " + view
			log.take(view)
		}
	}
	awaitTotal := func(want int64) {
		t.Helper()
		for _, query := range totals {
			eventually(t, func() error {
				reply := d.query(t, answers.Query{SQL: query, Options: "maxStalenessMs=3600000"})
				return unless(reply.Err() == nil && firstCount(reply) == want, "%s gives %s, want %d", query, reply.Body, want)
			})
		}
	}

	// The second row is in the last hour for a while, and the third is never.
	leaves := time.Now().Add(15 * time.Second)
	events.write(t,
		events.with(100, object{"link": 1, "amount": 1, "ts": time.Now().UnixMilli()}),
		events.with(101, object{"link": 2, "amount": 20, "ts": leaves.UnixMilli() - hour}),
		events.with(102, object{"link": 1, "amount": 300, "ts": day0 - day}))
	events.awaitCount(t, 23, "%s", events.name)
	for view, query := range totals {
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		got := firstCount(d.query(t, answers.Query{SQL: query}))
		if got != 21 && time.Until(leaves) > time.Second {
			t.Errorf("%s gives %d, want 21", query, got)
		}
	}
	awaitTotal(1)
	for view := range totals {
		if rebuilt := log.take(view); rebuilt > 0 && c.release.AtLeast(1, 5) {
			t.Errorf("view %s was rebuilt", view)
		}
	}
}
