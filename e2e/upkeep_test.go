package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/app"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// keptTable holds call records, with segment "day<i>" for each of its first days.
type keptTable struct {
	*table
	days int64
}

const keptRows = 200

func callsOn(seed uint64, i int64) []object { return calls(seed, keptRows, day0+i*day, day0+(i+1)*day) }

func (c *cluster) newKeptTable(t testing.TB, days int64) keptTable {
	t.Helper()
	tb := keptTable{c.newTable(t, callRecords), days}
	for i := range days {
		tb.upload(t, fmt.Sprint("day", i), callsOn(1, i))
	}
	return tb
}

// dailyView is the worked example's query, after clauses such as REFRESH.
func (tb keptTable) dailyView(clauses string) string {
	return clauses + ` AS SELECT DATE_TRUNC('DAY', callstarttimemillis) AS day, orgid, on_off_net,
		DISTINCTCOUNTRAWHLL(correlationid) AS hll FROM ` + tb.name + ` GROUP BY day, orgid, on_off_net`
}

// countByOrg shows a row that is counted twice, which a distinct count does not.
func (tb keptTable) countByOrg() string {
	return "SELECT orgid, COUNT(*), DISTINCTCOUNTHLL(correlationid) FROM " + tb.name + " GROUP BY orgid"
}

// expectTiles checks the tile over an aligned and a ragged range, and past the watermark.
func (tb keptTable) expectTiles(t testing.TB, d *decant, result string) {
	t.Helper()
	for _, bounds := range []string{
		fmt.Sprintf("@ >= %d AND @ < %d", day0-2*day, day0+tb.days*day),
		fmt.Sprintf("@ > %d AND @ <= %d", day0-7*hour-1, day0+tb.days*day+5*hour),
		fmt.Sprintf("@ >= %d AND @ < %d", day0, day0+40*day),
	} {
		d.expect(t, result, "%s", tile(tb.name, bounds))
	}
	d.expect(t, result, "%s", tb.countByOrg())
}

// overwriteDay0 replaces the first segment by as many rows, and waits until the broker has them.
func (tb keptTable) overwriteDay0(t testing.TB, rows []object) {
	const segment = "day0"
	t.Helper()
	tb.push(t, segment, rows)
	last := rows[len(rows)-1]
	eventually(t, func() error {
		reply := tb.ask(t, answers.Query{SQL: fmt.Sprintf("SELECT orgid FROM %s WHERE $segmentName = '%s' AND callstarttimemillis = %d AND correlationid = '%s'",
			tb.name, segment, last["callstarttimemillis"], last["correlationid"])})
		return unless(len(reply.ResultTable.Rows) > 0, "segment %s has its old rows", segment)
	})
}

// launchView creates a view with a name of its own, and does not wait for it.
func (d *decant) launchView(t testing.TB, definition string) string {
	t.Helper()
	name := unique("v")
	d.exec(t, "CREATE MATERIALIZED VIEW %s %s", name, definition)
	return name
}

// bucketMap describes each bucket as its day and state, such as "0:VALID 1:VALID+2",
// where the 2 counts added segments.
func (d *decant) bucketMap(t testing.TB, view string) string {
	t.Helper()
	var words []string
	for _, p := range d.describe(t, view).Runtime.Partitions {
		word := fmt.Sprintf("%d:%s", (p.BucketStartMs-day0)/day, p.State)
		if p.State == "VALID" && p.AddedSegmentCount > 0 {
			word += fmt.Sprint("+", p.AddedSegmentCount)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (d *decant) awaitBucketMap(t testing.TB, view, want string) {
	t.Helper()
	eventually(t, func() error {
		got := d.bucketMap(t, view)
		return unless(got == want, "the buckets are %q, want %q; errors: %v", got, want, d.describe(t, view).Runtime.Errors)
	})
}

func (d *decant) awaitBuildError(t testing.TB, view, text string) {
	t.Helper()
	eventually(t, func() error {
		got := strings.Join(d.describe(t, view).Runtime.Errors, "\n")
		return unless(strings.Contains(got, text), "the errors are %q, want %q", got, text)
	})
}

// buildTimes gives when each day's bucket was built.
func (d *decant) buildTimes(t testing.TB, view string) map[int64]int64 {
	t.Helper()
	times := map[int64]int64{}
	for _, p := range d.describe(t, view).Runtime.Partitions {
		times[(p.BucketStartMs-day0)/day] = p.LastRefreshTime
	}
	return times
}

// refreshedDays runs REFRESH, and gives the days that it built.
func (d *decant) refreshedDays(t testing.TB, view, clause string) []int64 {
	t.Helper()
	before := d.buildTimes(t, view)
	d.exec(t, "REFRESH MATERIALIZED VIEW %s %s", view, clause)
	var days []int64
	for i, built := range d.buildTimes(t, view) {
		if built != before[i] {
			days = append(days, i)
		}
	}
	slices.Sort(days)
	return days
}

func (d *decant) storageOf(t testing.TB, view string) pinot.TableName {
	t.Helper()
	return pinot.TableName(d.describe(t, view).Definition.StorageTableName)
}

// viewUse is the object materializedView of a reply.
type viewUse struct {
	Stale  bool
	Ranges []struct {
		StartMs, EndMs *int64
		Source         string
	}
}

func viewUseOf(t testing.TB, reply *answers.Reply) viewUse {
	t.Helper()
	var body struct{ MaterializedView viewUse }
	must(t, json.Unmarshal(reply.Body, &body))
	return body.MaterializedView
}

// sourceAt is "view" or "base".
func (u viewUse) sourceAt(instant int64) string {
	for _, r := range u.Ranges {
		if (r.StartMs == nil || *r.StartMs <= instant) && (r.EndMs == nil || instant < *r.EndMs) {
			return r.Source
		}
	}
	return ""
}

// jumpingClock runs as time does, from wherever it is set.
type jumpingClock struct{ offset atomic.Int64 }

func (c *jumpingClock) set(to time.Time)      { c.offset.Store(int64(time.Until(to))) }
func (c *jumpingClock) jump(by time.Duration) { c.offset.Add(int64(by)) }

func (c *jumpingClock) drive(config *app.Config) {
	config.Now = func() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }
}

// awaitPolls waits until Decant has checked its tables twice more, which is longer than the debounce.
func (d *decant) awaitPolls(t testing.TB) {
	t.Helper()
	due := time.Now().Add(2 * d.config.PollInterval)
	eventually(t, func() error {
		asked := time.Now()
		age := d.scrape(t, d.header)["decant_freshness_check_age_seconds"]
		checked := asked.Add(-time.Duration(age * float64(time.Second)))
		return unless(checked.After(due), "the last check was at %v, want one after %v", checked, due)
	})
}
