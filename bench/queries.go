package main

import (
	"fmt"
	"time"

	"decant/internal/local/calls"
)

// kind is a dashboard query. Its text differs for every n.
type kind struct {
	name      string
	text      func(table string, n int) string
	forwarded bool
}

func between(from, to time.Time) string {
	return fmt.Sprintf("callstarttimemillis >= %d AND callstarttimemillis < %d", from.UnixMilli(), to.UnixMilli())
}

// weeks is four whole weeks that end before the newest day.
func weeks(n int) string { return between(calls.Day(n%2), calls.Day(n%2+28)) }

func raggedWeeks(n int) string {
	shift := time.Duration(1+n*7919%86_000) * time.Second
	return between(calls.Day(0).Add(shift), calls.Day(28).Add(shift))
}

// organisation cycles through the fifty busiest. The second name matches nothing,
// and only makes the text new.
func organisation(n int) string { return fmt.Sprintf("orgid IN ('org%d', 'new%d')", 1+n%50, n) }

func everyone(n int) string { return fmt.Sprintf("orgid <> 'new%d'", n) }

func tileOver(span func(int) string) func(string, int) string {
	return func(table string, n int) string {
		return fmt.Sprintf("SELECT DISTINCTCOUNTHLL(correlationid) FROM %s WHERE on_off_net = 'off_net' AND %s AND %s", table, organisation(n), span(n))
	}
}

func seriesBy(unit string) func(string, int) string {
	return func(table string, n int) string {
		return fmt.Sprintf("SELECT DATETRUNC('%s', callstarttimemillis) AS t, DISTINCTCOUNTHLL(correlationid), SUM(duration) FROM %s "+
			"WHERE %s AND %s GROUP BY t ORDER BY t LIMIT 100", unit, table, organisation(n), weeks(n))
	}
}

// aligned are the queries over whole days.
var aligned = []kind{
	{name: "Tile, aligned", text: tileOver(weeks)},
	{name: "Series by day", text: seriesBy("day")},
	{name: "Series by week", text: seriesBy("week")},
	{name: "Top ten organisations", text: func(table string, n int) string {
		return fmt.Sprintf("SELECT orgid, SUM(duration) AS s FROM %s WHERE %s AND %s GROUP BY orgid ORDER BY s DESC, orgid LIMIT 10", table, everyone(n), weeks(n))
	}},
	{name: "Count and average", text: func(table string, n int) string {
		return fmt.Sprintf("SELECT COUNT(*), AVG(duration) FROM %s WHERE %s AND %s", table, organisation(n), weeks(n))
	}},
}

var (
	ragged   = kind{name: "Tile, ragged edges", text: tileOver(raggedWeeks)}
	unserved = kind{name: "No view serves it", forwarded: true, text: func(table string, n int) string {
		return fmt.Sprintf("SELECT MAX(duration) FROM %s WHERE %s AND %s", table, organisation(n), between(calls.Day(n%28), calls.Day(n%28+1)))
	}}
)
