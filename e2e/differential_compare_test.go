package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"decant/internal/verify/answers"
)

// sketchError is how far two digests of the same latencies may differ. Those run
// from 100 to 200, so a wrong percentile is still far outside it.
const sketchError = 0.06

// askBroker sends a query straight to the broker.
type askBroker func(answers.Query) *answers.Reply

// ruling is what a comparison of Decant's answer with the broker's comes to.
type ruling string

const (
	same ruling = "the same"
	// excused is for a forwarded query to which the broker gave two answers. The score bounds how many are.
	excused   ruling = "excused"
	different ruling = "different"
)

// verdict judges an answer, and describes the difference if there is one.
func (q randomQuery) verdict(ask askBroker, got, want *answers.Reply) (ruling, error) {
	if got.Rewritten() && tooLarge(want) { // a view's answer does not pass through the limit
		want = q.evenFloats(ask(withNoSizeLimit(q.Query)))
	}
	err := q.judge(ask, got, want)
	switch {
	case err == nil:
		return same, nil
	case !got.Rewritten() && (q.mayLoseGroups() && got.Err() == nil && want.Err() == nil || q.wavers(ask, want)):
		return excused, err
	}
	return different, err
}

func tooLarge(reply *answers.Reply) bool {
	return reply.Err() != nil && strings.Contains(reply.Err().Error(), "exceeds threshold")
}

func withNoSizeLimit(query answers.Query) answers.Query {
	query.Options += ";maxServerResponseSizeBytes=1000000000"
	return query
}

// mayLoseGroups reports whether the broker may leave out groups, and not the same ones each time.
// Pinot 1.5 does under a small LIMIT, when ORDER BY lists the keys in another order than GROUP BY.
func (q randomQuery) mayLoseGroups() bool { return q.total && q.trimmed && q.rowLimit != allRows }

// judge compares Decant's answer with the broker's. Where the query leaves Pinot a
// choice of rows, any right choice passes.
func (q randomQuery) judge(ask askBroker, got, want *answers.Reply) error {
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
		return q.judgeSorted(ask, got, want, tolerance)
	}
	if err := answers.Diff(onlyColumns(got, q.sortedBy), onlyColumns(want, q.sortedBy), answers.Tolerance{}); err != nil || !got.Rewritten() {
		return err // with a choice of groups, the broker's own values may be cut short
	}
	all := q.evenFloats(ask(withNoSizeLimit(q.unlimited)))
	if all.Err() != nil {
		return all.Err()
	}
	return tolerance.Contains(all.ResultTable.Rows, got.ResultTable.Rows)
}

// judgeSorted also accepts from a view the first rows of the broker's unlimited answer, where its limited one may lose groups.
func (q randomQuery) judgeSorted(ask askBroker, got, want *answers.Reply, tolerance answers.Tolerance) error {
	err := answers.Diff(got, want, tolerance)
	if err == nil || !q.mayLoseGroups() || !got.Rewritten() {
		return err
	}
	all := q.evenFloats(ask(withNoSizeLimit(q.unlimited)))
	all.ResultTable.Rows = all.ResultTable.Rows[:min(q.rowLimit, len(all.ResultTable.Rows))]
	return answers.Diff(got, all, tolerance)
}

// wavers reports whether the broker, asked again, contradicts its own answer.
func (q randomQuery) wavers(ask askBroker, first *answers.Reply) bool {
	for range 50 {
		if q.judge(ask, q.evenFloats(ask(q.Query)), first) != nil {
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
	recalled                                 int
	repeatedFromMemory                       atomic.Int64
	excused                                  int
	aimed, hit                               map[string]int // by feature, of the queries that a built view should answer
	reasons                                  map[string]int // of those that it did not
}

const anyFeature = "all"

func newScore() *score {
	return &score{aimed: map[string]int{}, hit: map[string]int{}, reasons: map[string]int{}}
}

func (s *score) add(q randomQuery, got *answers.Reply, aimed bool, outcome ruling) {
	s.Lock()
	defer s.Unlock()
	count := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	s.queries++
	count(&s.rewritten, got.Rewritten())
	count(&s.differences, outcome == different)
	count(&s.excused, outcome == excused)
	count(&s.refused, got.Err() != nil)
	count(&s.severalViews, len(viewsRead(got)) > 1)
	count(&s.withAdded, addedSegments.Match(got.Body))
	count(&s.fromMemory, fromMemory(got))
	count(&s.recalled, recalled(got))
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

// check fails if too few queries were rewritten, since forwarding everything would never give a
// difference, or if too many differences were excused. Some aimed queries rightly miss: their
// range holds no whole grain, no row matches, or Pinot's own answer is in doubt.
func (s *score) check() error {
	errs := []error{
		unless(s.excused <= 2+s.queries/200, "too many differences were excused as the broker's own: %d in %d queries", s.excused, s.queries),
		unless(s.rewritten*100 >= s.queries*45 && s.hit[anyFeature]*100 >= s.aimed[anyFeature]*65,
			"too few queries were rewritten: %d of %d, and %d of the %d aimed at a view", s.rewritten, s.queries, s.hit[anyFeature], s.aimed[anyFeature]),
		unless(s.severalViews > 0 && s.withAdded > 0 && s.fromMemory > 0,
			"%d plans read several views, %d added segments and %d memory; want some of each", s.severalViews, s.withAdded, s.fromMemory),
	}
	for feature, aimed := range s.aimed {
		const luck = 4 // a rare feature may miss by chance
		errs = append(errs, unless(s.hit[feature]*100 >= (aimed-luck)*30,
			"too few queries with the feature %q were rewritten: %d of %d", feature, s.hit[feature], aimed))
	}
	return errors.Join(errs...)
}

func (s *score) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d queries: %d rewritten, %d differences, %d excused, %d refused by Pinot, %d from several views, %d with added segments, %d from memory, %d with edges from memory, %d from memory when repeated\nmisses: %v\n",
		s.queries, s.rewritten, s.differences, s.excused, s.refused, s.severalViews, s.withAdded, s.fromMemory, s.recalled, s.repeatedFromMemory.Load(), s.reasons)
	for _, feature := range slices.Sorted(maps.Keys(s.aimed)) {
		fmt.Fprintf(&text, "%s %d/%d; ", feature, s.hit[feature], s.aimed[feature])
	}
	return text.String()
}
