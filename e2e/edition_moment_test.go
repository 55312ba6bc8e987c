package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

// mover moves one key of an upsert table to another day before each read of a build's groups.
type mover struct {
	mu      sync.Mutex
	version int64
	left    int // moves
}

// allow sets how many moves are left, and gives how many were.
func (m *mover) allow(moves int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	left := m.left
	m.left = moves
	return left
}

func (m *mover) move(t *testing.T, events *stream) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.left == 0 {
		return
	}
	m.left--
	m.version++
	events.feed(t, revised(0, day0+(m.version%3)*day, object{"version": m.version}))
}

func TestAnEditionOfAnUpsertTableIsOfOneMoment(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newStream(t, streamSpec{segmentRows: 80, keyed: c.upserts(), nulls: true})
	events.feed(t, slices.Concat(streamRows(0, 20, day0), streamRows(100, 20, day0+day), streamRows(200, 20, day0+2*day), streamRows(300, 20, day0+3*day))...)
	events.awaitSealed(t, 1)
	events.feed(t, streamRow(400, day0), streamRow(401, day0+day), streamRow(402, day0+2*day))
	x := c.newInterceptor(t)
	d := c.startDecant(t, x.attach, func(config *app.Config) { config.RefreshConcurrency = 1 })
	keys := &mover{version: 1}
	x.on(func(http.ResponseWriter, *http.Request) bool {
		keys.move(t, events)
		return true
	}, events.name, "SUM(", "amount", "GROUP BY")

	// No key moves after the last read, so the moment of that read is the table as it is now.
	expectTable := func(t *testing.T, view, total string) {
		t.Helper()
		// With null handling off, a null key and its default are one group, which IS NULL does not find. The last days have no such pair.
		for _, where := range []string{"%s >= 0", fmt.Sprintf("%%s >= %d AND kind IS NULL", day0+2*day)} {
			const rest = " GROUP BY millis, kind ORDER BY millis, kind LIMIT 100"
			byName := "SELECT CAST(d AS LONG) AS millis, kind, SUM(n) AS n, SUM(total) AS total FROM " + view
			direct := "SELECT DATETRUNC('DAY', ts) AS millis, kind, COUNT(*) AS n, " + total + " AS total FROM " + events.name
			got := d.query(t, answers.Query{SQL: byName + " WHERE " + fmt.Sprintf(where, "d") + rest})
			must(t, got.Err())
			must(t, sameObjects(objectsOf(got), c.ask(t, answers.Query{SQL: direct + " WHERE " + fmt.Sprintf(where, "ts") + rest})))
		}
	}
	definition := func(total string) string {
		return "REFRESH MANUAL AS SELECT DATETRUNC('DAY', ts) AS d, kind, COUNT(*) AS n, " + total + " AS total FROM " + events.name + " GROUP BY d, kind"
	}

	refreshWhileMoving := func(t *testing.T, view string, id int64) {
		t.Helper()
		events.feed(t, streamRow(id, day0), streamRow(id+1, day0+day), streamRow(id+2, day0+2*day)) // so that each day is read again
		keys.allow(math.MaxInt)
		d.exec(t, "REFRESH MATERIALIZED VIEW %s", view)
		if keys.allow(0) == math.MaxInt {
			t.Error("no key moved during the refresh")
		}
	}

	plain := d.build(t, "%s", definition("SUM(amount)"))
	t.Run("a key moves before every query", func(t *testing.T) {
		refreshWhileMoving(t, plain, 500)
		expectTable(t, plain, "SUM(amount)")
	})

	t.Run("with null keys and a filtered aggregate", func(t *testing.T) {
		c.needs(t, 1, 5, "one query for null keys and a FILTER with GROUP BY")
		const total = "SUM(amount) FILTER (WHERE id < 450)"
		events.feed(t, revised(401, day0+day, object{"kind": nil}), revised(400, day0+day, object{"kind": "null"}), revised(402, day0+2*day, object{"kind": nil}))
		filtered := d.build(t, "%s", definition(total))
		refreshWhileMoving(t, filtered, 510)
		expectTable(t, filtered, total)
	})
}
