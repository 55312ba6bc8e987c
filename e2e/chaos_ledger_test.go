//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/answers"
)

// ledger changes a table, records the broker's answers after each change, and judges
// Decant's by them. Every query groups by day, and a day changes in one way only, so
// each day of a reply must be that day as the broker gave it at some moment.
type ledger struct {
	replicated
	queries  []string
	editions []edition

	noting   sync.Mutex
	attempts []attempt
}

// The days of the table. The first never changes, and the last is the newest bucket.
const (
	replacedDay = 1 + iota
	addedToDay
	swappedDay
	newestDay
	chaosDays
)

// edition is the table after one change. No query saw it before began, and none saw
// an earlier one after settled.
type edition struct {
	began, settled time.Time
	replies        map[string]*answers.Reply
}

type attempt struct {
	query        string
	began, ended time.Time
	reply        *answers.Reply
	err          error
	interrupted  bool // its instance was ended meanwhile
}

func newLedger(t *testing.T, table replicated) *ledger {
	byDay := func(items, where string) string {
		return fmt.Sprintf("SELECT DATETRUNC('DAY', ts) AS d, %s FROM %s WHERE %s GROUP BY d ORDER BY d", items, table.name, where)
	}
	l := &ledger{replicated: table, queries: []string{
		table.totals(),
		byDay("SUM(amount), DISTINCTCOUNTHLL(id)", fmt.Sprint("ts < ", day0+newestDay*day)),
		byDay("AVG(amount), COUNT(*)", fmt.Sprintf("kind <> 'k1' AND ts > %d AND ts <= %d", day0+hour/2, day0+newestDay*day+2*hour)),
	}}
	l.record(t, time.Time{})
	return l
}

func (l *ledger) record(t *testing.T, began time.Time) {
	e := edition{began: began, settled: time.Now(), replies: map[string]*answers.Reply{}}
	for _, query := range l.queries {
		eventually(t, func() error {
			e.replies[query] = l.ask(t, answers.Query{SQL: query})
			return e.replies[query].Err()
		})
	}
	l.editions = append(l.editions, e)
}

func (l *ledger) changeData(ctx context.Context, t *testing.T, random *rand.Rand, longestPause time.Duration) {
	added, swapped := "", fmt.Sprint("day", swappedDay)
	for n := int64(1); idle(ctx, upTo(random, longestPause)); n++ {
		began, i := time.Now(), 1+random.Int64N(newestDay)
		segment, rows := fmt.Sprintf("day%d_%d", i, n), dayRows(i, n)
		switch {
		case i == replacedDay:
			segment = fmt.Sprint("day", i)
			l.push(t, segment, rows)
		case i == swappedDay:
			l.mergeSegments(t, []string{swapped}, segment, rows)
			swapped = segment
		case i == addedToDay && added != "":
			segment, rows, added = added, nil, ""
			l.deleteSegment(t, segment)
		case i == addedToDay:
			added = segment
			fallthrough
		default:
			l.push(t, segment, rows)
		}
		l.awaitEverywhere(t, segment, len(rows))
		l.record(t, began)
	}
}

func (l *ledger) note(a attempt) {
	l.noting.Lock()
	defer l.noting.Unlock()
	l.attempts = append(l.attempts, a)
}

// between gives the editions that a query could have seen at some moment in a span.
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

func rowsOfDay(reply *answers.Reply, i int64) string {
	return fmt.Sprint(slices.DeleteFunc(slices.Clone(reply.ResultTable.Rows), func(row []any) bool { return row[0] != json.Number(fmt.Sprint(day0+i*day)) }))
}

// check allows a view's older days to be as they were when the reply says that
// freshness was checked. The newest day, and any forwarded reply, get no allowance.
func (l *ledger) check(t *testing.T, a attempt) error {
	checked := a.began
	if at := freshnessChecked(a.reply); a.reply.Rewritten() && at.Before(checked) {
		checked = at
	}
	if age := a.began.Sub(checked); age > freshness.MaxAge+time.Millisecond {
		return fmt.Errorf("freshness was checked %v before", age)
	}
	if got, want := fmt.Sprint(a.reply.ResultTable.DataSchema), fmt.Sprint(l.editions[0].replies[a.query].ResultTable.DataSchema); got != want {
		return fmt.Errorf("got columns %s, want %s", got, want)
	}
	for i := range int64(chaosDays) {
		if i == newestDay {
			checked = a.began
		}
		var allowed []string
		for _, e := range l.between(checked, a.ended) {
			allowed = append(allowed, rowsOfDay(e.replies[a.query], i))
		}
		// While a replica lags behind a swap, the broker itself leaves out both segments.
		if i == swappedDay && len(l.between(a.began, a.ended)) > 1 && viewUseOf(t, a.reply).sourceAt(day0+i*day+hour) != "view" {
			allowed = append(allowed, "[]")
		}
		if got := rowsOfDay(a.reply, i); !slices.Contains(allowed, got) {
			return fmt.Errorf("day %d, checked %v before, is %s; want one of %v", i, a.began.Sub(checked), got, slices.Compact(allowed))
		}
	}
	return nil
}

// verdict says what became of an attempt, and gives an error if that breaks a promise.
func (l *ledger) verdict(t *testing.T, a attempt) (string, error) {
	switch {
	case a.err != nil && a.interrupted:
		return "in flight on an ended instance", nil
	case a.err != nil:
		return "failed", a.err
	case len(a.reply.Exceptions) > 0 && !a.reply.Rewritten() && len(l.between(a.began, a.ended)) > 1:
		return "refused by the broker during a change", nil
	case a.reply.Err() != nil:
		return "failed", a.reply.Err()
	}
	if err := l.check(t, a); err != nil {
		return "wrong", fmt.Errorf("%s: %w\n%s", a.reply.Result(), err, a.reply.Body)
	}
	result, _, _ := strings.Cut(a.reply.Result(), ";")
	return result, nil
}

func (l *ledger) judge(t *testing.T) {
	counts := map[string]int{"wrong": 0, "failed": 0}
	for _, a := range l.attempts {
		verdict, err := l.verdict(t, a)
		if counts[verdict]++; err != nil && counts[verdict] <= 10 {
			t.Errorf("%s at %s, after %v: %v\n%s", verdict, a.began.Format("15:04:05.000"), a.ended.Sub(a.began), err, a.query)
		}
	}
	t.Logf("%d changes, %d queries: %v", len(l.editions)-1, len(l.attempts), counts)
	if counts["FULL_REWRITE"]+counts["SPLIT_REWRITE"] == 0 {
		t.Error("no query was answered from the view")
	}
}
