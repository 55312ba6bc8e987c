package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func withMemory(config *app.Config) { config.Memory = 64 << 20 }

func fromMemory(reply *answers.Reply) bool {
	return bytes.Contains(reply.Body, []byte(`"fromMemory":true`))
}

func TestMemoryAnswersWhatItCanEvaluate(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "k STRING, n INT, u STRING, b BOOLEAN, f FLOAT", metrics: "x INT", time: "ts TIMESTAMP"})
	for i := range int64(3) {
		var rows []object
		for j := range int64(900) {
			rows = append(rows, object{
				"k": []string{"a", "o'b", "é", ""}[j%4], "n": j % 3, "u": fmt.Sprint("u", j*i%97), "x": j - 50,
				"b": j%2 == 0, "f": []float64{0.1, 2.5, -3}[j%3], "ts": day0 + i*day + j*day/900,
			})
		}
		events.upload(t, fmt.Sprint("s", i), rows)
	}
	d := c.startDecant(t, withMemory)
	d.build(t, `AS SELECT DATETRUNC('hour', ts) AS h, k, n, b, f, SUM(x) AS s, MIN(x) AS lo, DISTINCTCOUNTHLL(u) AS users, SUMPRECISION(x) AS exact,
		MAX(x) FILTER (WHERE x > 700) AS high FROM %s GROUP BY h, k, n, b, f`, events.name)
	everything := answers.Query{SQL: "SELECT SUM(x) FROM " + events.name}
	eventually(t, func() error { return unless(fromMemory(d.query(t, everything)), "the parts are not loaded") })

	for _, test := range []struct {
		query  string
		memory bool
	}{
		{"SELECT DISTINCTCOUNTHLL(u), AVG(x), SUMPRECISION(x) FROM %s WHERE k IN ('a', 'o''b', 'absent') AND n = 1", true},
		{"SELECT k, n, MIN(x), COUNT(*) FROM %s WHERE NOT (k = '' OR n > 1) GROUP BY k, n", true},
		{"SELECT n, COUNT(DISTINCT k) FROM %s WHERE k = 'é' OR k = 'a' GROUP BY n", true},
		{"SELECT MAX(x) FILTER (WHERE x > 700), SUM(x) FILTER (WHERE n <> 0) FROM %s WHERE n BETWEEN 0 AND 1", true},
		{"SELECT SUM(x), MIN(x) FROM %s WHERE k = 'absent'", true},
		{"SELECT CAST(DATETRUNC('day', ts) AS TIMESTAMP) AS d, SUM(x) FROM %s WHERE ts > '2026-02-23 07:30:00' GROUP BY d ORDER BY d", true},
		{"SELECT SUM(x) FROM %s WHERE k IS NULL OR n = 1", c.release.AtLeast(1, 2)},
		{"SELECT SUM(x) FROM %s WHERE LENGTH(k) + n > 2", false},
	} {
		if reply := d.expect(t, rewritten, test.query, events.name); fromMemory(reply) != test.memory {
			t.Errorf("%s: read from memory is %t, want %t", test.query, fromMemory(reply), test.memory)
		}
	}

	// Pinot evaluates these for each value, once they have been asked twice. Every answer is compared.
	awaitMemory := func(query string) {
		eventually(t, func() error {
			return unless(fromMemory(d.expect(t, rewritten, query, events.name)), "%s is not read from memory", query)
		})
	}
	const byUpper = "SELECT UPPER(k) AS up, SUM(x) FROM %s WHERE k LIKE '%%b' OR k > 'p' GROUP BY up ORDER BY up"
	for _, query := range []string{
		byUpper,
		"SELECT DATETRUNC('day', ts, 'MILLISECONDS', 'Asia/Tokyo') AS d, SUM(x) FROM %s GROUP BY d ORDER BY d",
		"SELECT SUM(x) FROM %s WHERE b = true AND f > 0.1 AND n = '1'",
		"SELECT CASE WHEN n > 0 THEN 'some' ELSE 'none' END AS c, COUNT(*) FROM %s WHERE NOT (k < 'b') GROUP BY c ORDER BY c",
		"SELECT k, LENGTH(k), SUM(x) FROM %s GROUP BY k ORDER BY k",
	} {
		awaitMemory(query)
	}

	events.upload(t, "s0", []object{{"k": "unseen", "n": 1, "u": "new", "x": 5, "ts": day0}, {"k": "a", "n": 1, "u": "newer", "x": 7, "ts": day0}})
	eventually(t, func() error {
		reply, err := d.compare(t, everything)
		return errors.Join(err, unless(fromMemory(reply), "the rebuilt part is not loaded"))
	})
	awaitMemory(byUpper)
}

func TestTopOfMoreGroupsThanAPlanHolds(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, tableSpec{dimensions: "a INT, b INT", metrics: "x INT", time: "ts TIMESTAMP"})
	// Each day shares some groups with the next.
	upload := func(i, groups int64) {
		var rows []object
		for j := range groups {
			group := i*35_000 + j
			rows = append(rows, object{"a": group / 300, "b": group % 300, "x": group * 7919 % 100_003, "ts": day0 + i*day + j})
		}
		events.upload(t, fmt.Sprint("s", i), rows)
	}
	for i := range int64(3) {
		upload(i, 40_000)
	}
	upload(3, 35_000)
	d := c.startDecant(t, withMemory)
	view := d.build(t, "AS SELECT DATETRUNC('day', ts) AS d, a, b, SUM(x) AS s FROM %s GROUP BY d, a, b", events.name)
	forced := fmt.Sprintf("materializedView=%s;timeoutMs=60000", view) // it is as large as its table
	everything := answers.Query{SQL: "SELECT SUM(x) FROM " + events.name, Options: forced}
	eventually(t, func() error { return unless(fromMemory(d.query(t, everything)), "the parts are not loaded") })

	// The second query takes the start of the last day from the base table.
	for _, query := range []string{
		fmt.Sprintf("SELECT a, b, SUM(x) AS s FROM %s GROUP BY a, b ORDER BY s DESC, a, b LIMIT 10", events.name),
		fmt.Sprintf("SELECT a, b, SUM(x) AS s, COUNT(*) FROM %s WHERE ts < %d GROUP BY a, b ORDER BY s DESC, a, b LIMIT 500", events.name, day0+3*day+2000),
	} {
		reply, err := d.compare(t, answers.Query{SQL: query, Options: forced})
		must(t, errors.Join(err, unless(fromMemory(reply), "%s ended in %s, and not in memory", query, reply.Result())))
	}
}

func TestOnlyReadsOfAViewAreShared(t *testing.T) {
	t.Parallel()
	const askers = 6
	c := realPinot(t)
	tb, x := c.newKeptTable(t, 3), c.newInterceptor(t)
	d := c.startDecant(t, x.attach)
	view := d.build(t, "%s", tb.dailyView(""))
	query := answers.Query{SQL: tile(tb.name, fmt.Sprintf("@ > %d AND @ < %d", day0+hour, day0+2*day)), Options: "timeoutMs=60000"}
	d.settle(t, "SPLIT_REWRITE", "%s", query.SQL)
	viewRead, baseRead := []string{"decant_0", string(d.storageOf(t, view))}, []string{"decant_0", `FROM "` + tb.name + `"`}
	x.forget()
	release := x.hold(viewRead...)
	defer release()
	var asking sync.WaitGroup
	for range askers {
		asking.Go(func() {
			if _, err := d.outcome(t, query, "SPLIT_REWRITE"); err != nil {
				t.Error(err)
			}
		})
	}
	x.awaitRequests(t, askers, baseRead...)
	release()
	asking.Wait()
	if sent := len(x.requests(viewRead...)); sent == 0 || sent >= askers {
		t.Errorf("%d equal queries read the view %d times", askers, sent)
	}
}
