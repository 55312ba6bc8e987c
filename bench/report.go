package main

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// target is the goal for a kind of query. Fields that are zero ask for nothing.
type target struct {
	// timesStar and timesBase are how many times faster than those Decant should be.
	timesStar, timesBase float64
	// slowdown is the most that Decant's time should be, as a multiple of the base table's.
	slowdown float64
	// brokerQueries is what the mean for each query should be under.
	brokerQueries float64
	// hits says that every answer should come from views.
	hits bool
}

// oneQuery is a mean that rounds to 1.0. It leaves room for upkeep, whose queries are counted too.
const oneQuery = 1.05

// noSlower is the target of any rewritten query.
var noSlower = target{slowdown: 1.2}

// judge words each part of the target, and says whether the result meets it.
func (t target) judge(res result) string {
	var parts []string
	add := func(met bool, format string, args ...any) {
		parts = append(parts, fmt.Sprintf(format, args...)+": "+verdict(met))
	}
	own := res.decant.median()
	if t.timesStar > 0 {
		add(ratio(res.star.median(), own) >= t.timesStar, "%v× the star-tree", t.timesStar)
	}
	if t.timesBase > 0 {
		add(ratio(res.base.median(), own) >= t.timesBase, "%v× the base table", t.timesBase)
	}
	if t.slowdown > 0 {
		add(ratio(own, res.base.median()) <= t.slowdown, "at most %v× the base table's time", t.slowdown)
	}
	if t.brokerQueries > 0 && !math.IsNaN(res.brokerQueriesEach()) {
		add(res.brokerQueriesEach() < t.brokerQueries, "under %v broker queries", t.brokerQueries)
	}
	if t.hits {
		add(res.hits == len(res.decant), "all hits")
	}
	return strings.Join(parts, "; ")
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (r result) brokerQueriesEach() float64 { return r.traffic.brokerQueries / float64(len(r.decant)) }

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// figure rounds to about three digits.
func figure(x float64) string {
	switch {
	case math.IsNaN(x):
		return "unknown"
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func printCells(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func printHeader(columns ...string) {
	fmt.Println()
	printCells(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

// printQueryHeader opens a table of the rows that printRow writes.
func printQueryHeader(format string, args ...any) {
	printHeader(fmt.Sprintf(format, args...), "Base table", "Star-tree", "Decant", "Decant's p90", "Against base", "Against star-tree",
		"Hits", "Broker queries each", "Controller bytes each", "Target")
}

func printRow(k kind, res result) {
	own := res.decant.median()
	var star, againstStar string
	if len(res.star) > 0 {
		star = figure(millis(res.star.median()))
		againstStar = figure(ratio(res.star.median(), own)) + "×"
	}
	hits := fmt.Sprintf("%d of %d", res.hits, len(res.decant))
	if res.miss != "" {
		hits += " (`" + res.miss + "`)"
	}
	printCells(k.name, figure(millis(res.base.median())), star, figure(millis(own)), figure(millis(res.decant.percentile(90))),
		figure(ratio(res.base.median(), own))+"×", againstStar, hits,
		figure(res.brokerQueriesEach()), fmt.Sprint(res.traffic.controllerBytes/int64(len(res.decant))), k.target.judge(res))
}
