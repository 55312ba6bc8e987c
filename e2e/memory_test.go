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
	events := c.newTable(t, tableSpec{dimensions: "k STRING, n INT, u STRING", metrics: "x INT", time: "ts TIMESTAMP"})
	for i := range int64(3) {
		var rows []object
		for j := range int64(900) {
			rows = append(rows, object{
				"k": []string{"a", "o'b", "é", ""}[j%4], "n": j % 3, "u": fmt.Sprint("u", j*i%97), "x": j - 50, "ts": day0 + i*day + j*day/900,
			})
		}
		events.upload(t, fmt.Sprint("s", i), rows)
	}
	d := c.startDecant(t, withMemory)
	d.build(t, `AS SELECT DATETRUNC('hour', ts) AS h, k, n, SUM(x) AS s, MIN(x) AS lo, DISTINCTCOUNTHLL(u) AS users, SUMPRECISION(x) AS exact,
		MAX(x) FILTER (WHERE x > 700) AS high FROM %s GROUP BY h, k, n`, events.name)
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
		{"SELECT DATETRUNC('day', ts, 'MILLISECONDS', 'Asia/Tokyo') AS d, SUM(x) FROM %s GROUP BY d", false},
		{"SELECT SUM(x) FROM %s WHERE k > 'a'", false},
		{"SELECT SUM(x) FROM %s WHERE k LIKE 'o%%'", false},
		{"SELECT SUM(x) FROM %s WHERE n = '1'", false},
	} {
		if reply := d.expect(t, rewritten, test.query, events.name); fromMemory(reply) != test.memory {
			t.Errorf("%s: read from memory is %t, want %t", test.query, fromMemory(reply), test.memory)
		}
	}

	events.upload(t, "s0", []object{{"k": "a", "n": 1, "u": "new", "x": 5, "ts": day0}, {"k": "a", "n": 1, "u": "newer", "x": 7, "ts": day0}})
	eventually(t, func() error {
		reply, err := d.compare(t, everything)
		return errors.Join(err, unless(fromMemory(reply), "the rebuilt part is not loaded"))
	})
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
