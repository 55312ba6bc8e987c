package e2e

import (
	"fmt"
	"testing"

	"decant/internal/verify/answers"
)

// Each server sends the broker only its best groups for a top ten, while Decant needs them all.
func TestALimitOnTheSizeOfRepliesFailsNoQueryAndNoBuild(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 1, "a limit on the size of replies")
	tb := c.newTable(t, tableSpec{dimensions: "k STRING", metrics: "x LONG", edit: func(_, config object) {
		config["query"] = object{"maxQueryResponseSizeBytes": 300_000}
	}})
	const keys = 20_000
	var rows []object
	for i := range int64(2 * keys) {
		rows = append(rows, object{"k": fmt.Sprintf("key%05d", i%keys), "x": i, "ts": day0 + i/keys*day + 2*hour})
	}
	tb.upload(t, "both_days", rows)
	d := c.startDecant(t)
	view := d.build(t, "AS SELECT DATETRUNC('DAY', ts) AS d, k, SUM(x) AS total FROM %s GROUP BY 1, 2", tb.name)

	topTen := "SELECT k, SUM(x) FROM %s WHERE ts >= %d GROUP BY k ORDER BY SUM(x) DESC LIMIT 10"
	for start, result := range map[int64]string{day0: rewritten, day0 + hour: "query_failed"} {
		query := answers.Query{SQL: fmt.Sprintf(topTen, tb.name, start), Options: "materializedView=" + view}
		got, err := d.outcome(t, query, result)
		must(t, err)
		must(t, got.Err())
	}
}
