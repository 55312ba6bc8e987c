package main

import (
	"fmt"
	"time"
)

// span is the times from one instant until before another.
type span struct{ from, to time.Time }

func (s span) String() string {
	return fmt.Sprintf("callstarttimemillis >= %d AND callstarttimemillis < %d", s.from.UnixMilli(), s.to.UnixMilli())
}

// question is what varies between two queries of one kind.
type question struct {
	// n picks the organisation and, in some kinds, the range.
	n    int
	span span
}

// shape writes a dashboard's query. Its text is new at every call.
type shape func(table string, q question) string

var textsWritten int

// nobody is a name that matches no row, and that no query has had before.
func nobody() string {
	textsWritten++
	return fmt.Sprint("new", textsWritten)
}

// organisation cycles through the fifty busiest.
func (q question) organisation() string {
	return fmt.Sprintf("orgid IN ('org%d', '%s')", 1+q.n%50, nobody())
}

func tile(table string, q question) string {
	return fmt.Sprintf("SELECT DISTINCTCOUNTHLL(correlationid) FROM %s WHERE on_off_net = 'off_net' AND %s AND %v", table, q.organisation(), q.span)
}

// exactTile is the tile with no estimate.
func exactTile(table string, q question) string {
	return fmt.Sprintf("SELECT COUNT(DISTINCT correlationid) FROM %s WHERE on_off_net = 'off_net' AND %s AND %v", table, q.organisation(), q.span)
}

// tileWithSum shows every update of an upsert table, which the distinct count alone would not.
func tileWithSum(table string, q question) string {
	return fmt.Sprintf("SELECT DISTINCTCOUNTHLL(correlationid), SUM(duration) FROM %s WHERE on_off_net = 'off_net' AND %s AND %v", table, q.organisation(), q.span)
}

func seriesBy(unit string) shape {
	return func(table string, q question) string {
		return fmt.Sprintf("SELECT DATETRUNC('%s', callstarttimemillis) AS t, DISTINCTCOUNTHLL(correlationid), SUM(duration) FROM %s "+
			"WHERE %s AND %v GROUP BY t ORDER BY t LIMIT 100", unit, table, q.organisation(), q.span)
	}
}

func topTen(table string, q question) string {
	return fmt.Sprintf("SELECT orgid, SUM(duration) AS s FROM %s WHERE orgid <> '%s' AND %v GROUP BY orgid ORDER BY s DESC, orgid LIMIT 10", table, nobody(), q.span)
}

// total changes with any row that is lost or counted twice, which a distinct count may hide.
func total(table string, q question) string {
	return fmt.Sprintf("SELECT COUNT(*), SUM(duration) FROM %s WHERE orgid <> '%s' AND %v", table, nobody(), q.span)
}

func countAndAverage(table string, q question) string {
	return fmt.Sprintf("SELECT COUNT(*), AVG(duration) FROM %s WHERE %s AND %v", table, q.organisation(), q.span)
}

// longestCall has an aggregate that no view stores.
func longestCall(table string, q question) string {
	return fmt.Sprintf("SELECT MAX(duration) FROM %s WHERE %s AND %v", table, q.organisation(), q.span)
}

// days is the length of the month's tables: 30, and fewer below a scale of a tenth.
func (r *rig) days() int { return min(r.scaled(300, 4), 30) }

// firstDay is where the month's tables begin.
func (r *rig) firstDay() time.Time { return r.today.AddDate(0, 0, 1-r.days()) }

// fourWeeks is shorter if the tables are.
func (r *rig) fourWeeks() time.Duration { return time.Duration(r.days()-2) * day }

// untilNow is the range as dashboards send it: both bounds move with the clock.
func (r *rig) untilNow(int) span {
	now := time.Now()
	return span{now.Add(-r.fourWeeks()), now}
}

// wholeDays is one of two ranges that end before today.
func (r *rig) wholeDays(n int) span {
	from := r.firstDay().AddDate(0, 0, n%2)
	return span{from, from.Add(r.fourWeeks())}
}

// ragged is a range that ends before today, and has other edges for each n.
func (r *rig) ragged(n int) span {
	from := r.firstDay().Add(time.Duration(1+(n+1)*7919%86_000) * time.Second)
	return span{from, from.Add(r.fourWeeks())}
}

func always(s span) func(int) span { return func(int) span { return s } }
