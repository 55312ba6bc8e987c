package main

import (
	"context"
	"fmt"
)

// multiStage starts a query for the engine that runs joins and windows.
const multiStage = "SET useMultistageEngine = true; "

// runningTotal has a window over the groups of a subquery.
func runningTotal(table string, q question) string {
	return fmt.Sprintf(multiStage+"SELECT t, SUM(s) OVER (ORDER BY t) AS so_far FROM (SELECT DATETRUNC('day', callstarttimemillis) AS t, SUM(duration) AS s "+
		"FROM %s WHERE orgid <> '%s' AND %v GROUP BY t) ORDER BY t", table, nobody(), q.span)
}

// ranking has a window beside its aggregate, and a row for every organisation before its LIMIT.
func ranking(table string, q question) string {
	return fmt.Sprintf(multiStage+"SELECT orgid, RANK() OVER (ORDER BY SUM(duration) DESC) AS place FROM %s "+
		"WHERE orgid <> '%s' AND %v GROUP BY orgid ORDER BY place, orgid LIMIT 10", table, nobody(), q.span)
}

// windows measures queries of which views answer a block, and Pinot runs the rest.
func (r *rig) windows(ctx context.Context) error {
	c, err := r.openMonth(ctx, "")
	if err != nil {
		return err
	}
	defer c.decant.stop()
	printQueryHeader("Windows over four closed weeks, %d rows", r.monthRows())
	return report(ctx, c.measureAtRest,
		kind{name: "Running total by day", shape: runningTotal, span: r.wholeDays, count: r.samples, target: target{timesBase: 10, hits: true}},
		kind{name: "Rank of every organisation", shape: ranking, span: r.wholeDays, count: r.samples, target: target{timesBase: 10, hits: true}},
	)
}
