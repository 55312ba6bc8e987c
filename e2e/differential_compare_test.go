package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"decant/internal/answers"
)

// sketchError is how far two digests of the same latencies may differ. Those run
// from 100 to 200, so a wrong percentile is still far outside it.
const sketchError = 0.06

// judge compares Decant's answer with the broker's. Where the query leaves Pinot a
// choice of rows, any right choice passes.
func (q randomQuery) judge(t *testing.T, c *cluster, got, want *answers.Reply) error {
	t.Helper()
	tolerance := answers.Tolerance{Relative: map[int]float64{}}
	for i, o := range q.outputs {
		if o.precision == approximate {
			tolerance.Relative[i] = sketchError
		}
	}
	if got.Err() != nil || want.Err() != nil {
		return answers.Diff(got, want, tolerance)
	}
	if q.total && !slices.Contains(q.features, multiValue) { // which Pinot cannot sort by
		return q.judgeSorted(t, c, got, want, tolerance)
	}
	if err := answers.Diff(onlyColumns(got, q.sortedBy), onlyColumns(want, q.sortedBy), answers.Tolerance{}); err != nil || !got.Rewritten() {
		return err // with a choice of groups, the broker's own values may be cut short
	}
	all := q.evenFloats(c.ask(t, q.unlimited))
	if all.Err() != nil {
		return all.Err()
	}
	return tolerance.Contains(all.ResultTable.Rows, got.ResultTable.Rows)
}

// judgeSorted also accepts the first rows of the broker's unlimited answer. Under a
// small LIMIT, Pinot 1.5 loses groups when ORDER BY lists the keys in another order
// than GROUP BY, and not the same ones each time.
func (q randomQuery) judgeSorted(t *testing.T, c *cluster, got, want *answers.Reply, tolerance answers.Tolerance) error {
	t.Helper()
	err := answers.Diff(got, want, tolerance)
	switch {
	case err == nil || !q.trimmed || q.rowLimit == allRows:
		return err
	case !got.Rewritten(): // both answers are the broker's
		return nil
	}
	all := q.evenFloats(c.ask(t, q.unlimited))
	all.ResultTable.Rows = all.ResultTable.Rows[:min(q.rowLimit, len(all.ResultTable.Rows))]
	return answers.Diff(got, all, tolerance)
}

// wavers reports whether the broker, asked again, contradicts its own answer.
func (q randomQuery) wavers(t *testing.T, c *cluster, first *answers.Reply) bool {
	t.Helper()
	for range 50 {
		if q.judge(t, c, q.evenFloats(c.ask(t, q.Query)), first) != nil {
			return true
		}
	}
	return false
}

// evenFloats respells FLOATs, which Java before 19 may print with a digit too many.
func (q randomQuery) evenFloats(reply *answers.Reply) *answers.Reply {
	for _, row := range reply.ResultTable.Rows {
		for i, cell := range row {
			float := reply.ResultTable.DataSchema.ColumnDataTypes[i] == "FLOAT" || i < len(q.outputs) && strings.HasSuffix(q.outputs[i].sql, "AS FLOAT)")
			if number, ok := cell.(json.Number); ok && float {
				f, _ := strconv.ParseFloat(string(number), 32)
				row[i] = json.Number(strconv.FormatFloat(f, 'E', -1, 32))
			}
		}
	}
	return reply
}

// onlyColumns keeps a reply's schema and number of rows, and some of its cells.
func onlyColumns(reply *answers.Reply, columns []int) *answers.Reply {
	narrow := *reply
	narrow.ResultTable.Rows = make([][]any, len(reply.ResultTable.Rows))
	for i, row := range reply.ResultTable.Rows {
		for _, column := range columns {
			narrow.ResultTable.Rows[i] = append(narrow.ResultTable.Rows[i], row[column])
		}
	}
	return &narrow
}

// score counts what became of the queries.
type score struct {
	sync.Mutex
	queries, rewritten, differences, refused int
	severalViews, withAdded, fromMemory      int
	aimed, hit                               map[string]int // by feature, of the queries that a built view should answer
	reasons                                  map[string]int // of those that it did not
}

const anyFeature = "all"

func (s *score) add(q randomQuery, got *answers.Reply, aimed, differs bool) {
	s.Lock()
	defer s.Unlock()
	count := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	s.queries++
	count(&s.rewritten, got.Rewritten())
	count(&s.differences, differs)
	count(&s.refused, got.Err() != nil)
	count(&s.severalViews, len(viewsRead(got)) > 1)
	count(&s.withAdded, addedSegments.Match(got.Body))
	count(&s.fromMemory, fromMemory(got))
	if !aimed {
		return
	}
	if !got.Rewritten() {
		s.reasons[got.Result()]++
	}
	for _, feature := range append(q.features, anyFeature) {
		if s.aimed[feature]++; got.Rewritten() {
			s.hit[feature]++
		}
	}
}

var (
	viewOfRange = regexp.MustCompile(`"source":"view","view":"(\w+)"`)
	// A range with an end may be the newest bucket, but not one that another range of a view follows.
	addedSegments = regexp.MustCompile(`"withNewerSegments":true}.*"source":"view"`)
)

func viewsRead(reply *answers.Reply) map[string]bool {
	views := map[string]bool{}
	for _, match := range viewOfRange.FindAllSubmatch(reply.Body, -1) {
		views[string(match[1])] = true
	}
	return views
}

// check fails if too few queries were rewritten, since forwarding everything would
// never give a difference. Some aimed queries rightly miss: their range holds no whole
// grain, no row matches, or Pinot's own answer is in doubt.
func (s *score) check(t *testing.T) {
	t.Helper()
	if s.rewritten*100 < s.queries*45 || s.hit[anyFeature]*100 < s.aimed[anyFeature]*65 {
		t.Errorf("too few queries were rewritten: %d of %d, and %d of the %d aimed at a view", s.rewritten, s.queries, s.hit[anyFeature], s.aimed[anyFeature])
	}
	if s.severalViews == 0 || s.withAdded == 0 || s.fromMemory == 0 {
		t.Errorf("%d plans read several views, %d added segments and %d memory; want some of each", s.severalViews, s.withAdded, s.fromMemory)
	}
	for feature, aimed := range s.aimed {
		const luck = 4 // a rare feature may miss by chance
		if s.hit[feature]*100 < (aimed-luck)*30 {
			t.Errorf("too few queries with the feature %q were rewritten: %d of %d", feature, s.hit[feature], aimed)
		}
	}
}

func (s *score) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d queries: %d rewritten, %d differences, %d refused by Pinot, %d from several views, %d with added segments, %d from memory\nmisses: %v\n",
		s.queries, s.rewritten, s.differences, s.refused, s.severalViews, s.withAdded, s.fromMemory, s.reasons)
	for _, feature := range slices.Sorted(maps.Keys(s.aimed)) {
		fmt.Fprintf(&text, "%s %d/%d; ", feature, s.hit[feature], s.aimed[feature])
	}
	return text.String()
}
