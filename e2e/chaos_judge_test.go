//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/verify/answers"
)

// verdict is what became of an attempt: one of these, or Decant's own result.
type verdict string

const (
	wrongAnswer verdict = "wrong"
	failedQuery verdict = "failed"

	instanceEnded  verdict = "in flight on an ended instance"
	segmentMissing verdict = "refused by the broker during a change"
	swapUnderWay   verdict = "left short by the broker during a swap"
)

// excuses are the verdicts that break no promise only as long as they are rare. Each may
// apply to one query in excuseShare.
var excuses = []verdict{instanceEnded, segmentMissing, swapUnderWay}

const excuseShare = 10

// The errors of a broker whose routing is ahead of a server, or behind it.
const serverLacksSegment, segmentHasNoServer = 235, 305

// between gives the editions that a query could have seen at some moment in a span. All
// but the first were being made then.
func (l *ledger) between(from, to time.Time) []edition {
	first, end := 0, 0
	for i, e := range l.editions {
		if e.settled.Before(from) {
			first = i
		}
		if e.began.Before(to) {
			end = i + 1
		}
	}
	return l.editions[first:end]
}

func rowsOfDay(reply *answers.Reply, i int64) [][]any {
	return slices.DeleteFunc(slices.Clone(reply.ResultTable.Rows), func(row []any) bool { return row[0] != json.Number(fmt.Sprint(day0+i*day)) })
}

// checkShape checks the columns, and that the rows are the table's days in order.
func (l *ledger) checkShape(a attempt) error {
	got, want := fmt.Sprint(a.reply.ResultTable.DataSchema), fmt.Sprint(l.editions[0].replies[a.query].ResultTable.DataSchema)
	if got != want {
		return fmt.Errorf("got columns %s, want %s", got, want)
	}
	var inOrder [][]any
	for i := range int64(chaosDays) {
		inOrder = append(inOrder, rowsOfDay(a.reply, i)...)
	}
	if fmt.Sprint(inOrder) != fmt.Sprint(a.reply.ResultTable.Rows) {
		return errors.New("a row is out of order, or of no day of the table")
	}
	return nil
}

// checkDays allows a view's older days to be as they were when the reply says that
// freshness was checked. The newest day, and any forwarded reply, get no allowance.
// It reports whether the swapped day was left out, as the broker itself does while a
// replica lags behind a swap.
func (l *ledger) checkDays(t *testing.T, a attempt) (short bool, err error) {
	checked := a.began
	if at := freshnessChecked(a.reply); a.reply.Rewritten() && at.Before(checked) {
		checked = at
	}
	if age := a.began.Sub(checked); age > freshness.Recent+time.Millisecond { // the reply has whole milliseconds
		return false, fmt.Errorf("freshness was checked %v before", age)
	}
	swapping := slices.ContainsFunc(l.between(a.began, a.ended)[1:], func(e edition) bool { return e.day == swappedDay })
	for i := range int64(chaosDays) {
		if i == newestDay {
			checked = a.began
		}
		var allowed []string
		for _, e := range l.between(checked, a.ended) {
			allowed = append(allowed, fmt.Sprint(rowsOfDay(e.replies[a.query], i)))
		}
		got := rowsOfDay(a.reply, i)
		switch {
		case slices.Contains(allowed, fmt.Sprint(got)):
		case len(got) == 0 && i == swappedDay && swapping && viewUseOf(t, a.reply).sourceAt(day0+i*day+hour) != "view":
			short = true
		default:
			return false, fmt.Errorf("day %d, checked %v before, is %v; want one of %v", i, a.began.Sub(checked), got, slices.Compact(allowed))
		}
	}
	return short, nil
}

// refusedDuringChange reports whether a forwarded query met a segment on the move.
func (l *ledger) refusedDuringChange(a attempt) bool {
	for _, exception := range a.reply.Exceptions {
		if exception.ErrorCode != serverLacksSegment && exception.ErrorCode != segmentHasNoServer {
			return false
		}
	}
	return len(a.reply.Exceptions) > 0 && !a.reply.Rewritten() && len(l.between(a.began, a.ended)) > 1
}

// verdictOn gives an error too if the attempt breaks a promise.
func (l *ledger) verdictOn(t *testing.T, a attempt) (verdict, error) {
	switch {
	case a.err != nil && a.interrupted:
		return instanceEnded, nil
	case a.err != nil:
		return failedQuery, a.err
	case l.refusedDuringChange(a):
		return segmentMissing, nil
	case a.reply.Err() != nil:
		return failedQuery, a.reply.Err()
	}
	short, err := l.checkDays(t, a)
	err = errors.Join(err, l.checkShape(a))
	if err != nil {
		return wrongAnswer, fmt.Errorf("%s: %w\n%s", a.reply.Result(), err, a.reply.Body)
	}
	if short {
		return swapUnderWay, nil
	}
	result, _, _ := strings.Cut(a.reply.Result(), ";")
	return verdict(result), nil
}

// judge gives the promises that were broken.
func (l *ledger) judge(t *testing.T) error {
	var broken []error
	counts := map[verdict]int{wrongAnswer: 0, failedQuery: 0}
	for _, a := range l.attempts {
		outcome, err := l.verdictOn(t, a)
		counts[outcome]++
		if err != nil && counts[outcome] <= 10 {
			broken = append(broken, fmt.Errorf("%s at %s, after %v: %w\n%s", outcome, a.began.Format("15:04:05.000"), a.ended.Sub(a.began), err, a.query))
		}
	}
	t.Logf("%d changes, %d queries: %v", len(l.editions)-1, len(l.attempts), counts)
	for _, excuse := range excuses {
		if counts[excuse]*excuseShare > len(l.attempts) {
			broken = append(broken, fmt.Errorf("too many excuses: %d of %d queries were %s", counts[excuse], len(l.attempts), excuse))
		}
	}
	if counts["FULL_REWRITE"]+counts["SPLIT_REWRITE"] == 0 {
		broken = append(broken, errors.New("no query was answered from the view"))
	}
	return errors.Join(broken...)
}

// plantedReply has one row for each of some days, whose count is 1 unless counts says otherwise.
func plantedReply(result string, checked time.Time, days []int64, counts map[int64]int) *answers.Reply {
	reply := &answers.Reply{Status: http.StatusOK, Header: http.Header{"X-Decant-Result": {result}}, Body: []byte("{}")}
	if reply.Rewritten() {
		reply.Body = fmt.Appendf(nil, `{"materializedView": {"freshnessCheckedMs": %d, "ranges": [{"source": "view"}]}}`, checked.UnixMilli())
	}
	for _, i := range days {
		reply.ResultTable.Rows = append(reply.ResultTable.Rows, []any{json.Number(fmt.Sprint(day0 + i*day)), max(1, counts[i])})
	}
	return reply
}

func TestTheChaosJudgeCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	at := func(second float64) time.Time { return time.UnixMilli(day0 + int64(second*1000)) }
	all, unswapped, changed := []int64{0, 1, 2, 3, 4}, []int64{0, 1, 2, 4}, map[int64]int{replacedDay: 2}
	// A day is replaced from second 10 to 11, and another is swapped from 20 to 21.
	editionAt := func(second float64, changedDay int64, counts map[int64]int) edition {
		return edition{at(second), at(second + 1), changedDay, map[string]*answers.Reply{"": plantedReply("", at(0), all, counts)}}
	}
	editions := []edition{editionAt(0, 0, nil), editionAt(10, replacedDay, changed), editionAt(20, swappedDay, changed)}
	fromView := func(checked float64, days []int64, counts map[int64]int) *answers.Reply {
		return plantedReply("FULL_REWRITE", at(checked), days, counts)
	}
	forwarded := func(days []int64) *answers.Reply { return plantedReply("no_valid_buckets", at(0), days, changed) }
	refusal := func(code int) *answers.Reply {
		reply := forwarded(nil)
		must(t, json.Unmarshal(fmt.Appendf(nil, `{"exceptions": [{"errorCode": %d}]}`, code), reply))
		return reply
	}
	for name, test := range map[string]struct {
		second float64
		reply  *answers.Reply
		times  int
		want   string // in the error, or empty for none
	}{
		"an old day within 100 ms of the change":   {11.05, fromView(10.96, all, nil), 1, ""},
		"an old day later than that":               {11.2, fromView(11.15, all, nil), 1, "day 1"},
		"an old check":                             {15, fromView(14.8, all, changed), 1, "freshness was checked"},
		"a day that the broker omits in a swap":    {20.5, forwarded(unswapped), 1, ""},
		"the same, often":                          {20.5, forwarded(unswapped), 5, "too many excuses"},
		"the same, during another change":          {10.5, forwarded(unswapped), 1, "day 3"},
		"a day that the view omits in a swap":      {20.5, fromView(20.5, unswapped, changed), 1, "day 3"},
		"a day too many":                           {15, forwarded([]int64{0, 1, 2, 3, 4, 5}), 1, "no day of the table"},
		"days out of order":                        {15, forwarded([]int64{1, 0, 2, 3, 4}), 1, "out of order"},
		"a missing segment during a change":        {10.5, refusal(serverLacksSegment), 1, ""},
		"a missing segment during a change, often": {10.5, refusal(serverLacksSegment), 5, "too many excuses"},
		"a missing segment at another time":        {15, refusal(serverLacksSegment), 1, "failed"},
		"another error during a change":            {10.5, refusal(200), 1, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			sound := attempt{began: at(5), ended: at(5.01), reply: fromView(5, all, nil)}
			planted := attempt{began: at(test.second), ended: at(test.second + 0.01), reply: test.reply}
			l := &ledger{editions: editions, attempts: slices.Concat(slices.Repeat([]attempt{sound}, 20), slices.Repeat([]attempt{planted}, test.times))}
			err := l.judge(t)
			if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
