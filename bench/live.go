package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"decant/internal/clock"
	"decant/internal/verify/answers"
)

// liveContest is a contest on streams that write is adding to.
//
// No two queries see the same rows there. So the benchmark notes how far the table has got
// before and after each query, and later has the base table answer as of those two points.
// The answer must lie between, which holds for counts and sums that only grow.
type liveContest struct {
	contest contest
	// since is when the writing began.
	since time.Time
}

// mark says that at some moment a table had all the calls that start before an instant, and no others.
type mark struct {
	// noted is when the broker had said so.
	noted   time.Time
	reached time.Time
}

// bracketed is an exchange whose answer must have the calls before least, and none from most on.
type bracketed struct {
	exchange    exchange
	least, most time.Time
}

func (l liveContest) mark(ctx context.Context, table string) (mark, error) {
	r := l.contest.rig
	// The filter on duration, which every row passes, makes Pinot read rows, since a dictionary can be ahead of them.
	newest, err := r.askNumber(ctx, r.broker, "SELECT MAX(callstarttimemillis) FROM %s WHERE callstarttimemillis >= %d AND MOD(duration, 1) = 0", table, l.since.UnixMilli())
	return mark{noted: time.Now(), reached: time.UnixMilli(max(newest+1, l.since.UnixMilli()))}, err
}

// turn is one side's run of queries.
type turn struct {
	live  liveContest
	kind  kind
	table string
	ask   asker
	// staleness is how old this side's answers may be.
	staleness time.Duration
	marks     []mark
	asked     []bracketed
}

func (t *turn) addMark(ctx context.Context) (mark, error) {
	m, err := t.live.mark(ctx, t.table)
	t.marks = append(t.marks, m)
	return m, err
}

// take gives Decant's traffic during the timed queries.
func (t *turn) take(ctx context.Context) (traffic, error) {
	// The first query needs a mark that is as old as its answer may be.
	if _, err := t.addMark(ctx); err != nil {
		return traffic{}, err
	}
	if err := clock.Sleep(ctx, t.staleness); err != nil {
		return traffic{}, err
	}
	return t.live.contest.metered(ctx, t.kind, func(n int) error { return t.askBetweenMarks(ctx, n) })
}

func (t *turn) askBetweenMarks(ctx context.Context, n int) error {
	if _, err := t.addMark(ctx); err != nil {
		return err
	}
	oldest := time.Now().Add(-t.staleness)
	q := t.kind.question(n)
	reply, err := t.ask(ctx, t.kind, q)
	if err != nil {
		return err
	}
	after, err := t.addMark(ctx)
	if err != nil {
		return err
	}
	before := t.marks[0]
	for _, m := range t.marks {
		if !m.noted.After(oldest) {
			before = m
		}
	}
	t.asked = append(t.asked, bracketed{exchange{q, reply}, before.reached, after.reached})
	return nil
}

func (t *turn) timed() []bracketed { return t.asked[t.kind.warmUps():] }

func (t *turn) timings() (took timings) {
	for _, b := range t.timed() {
		took = append(took, b.exchange.reply.Took)
	}
	return took
}

func (l liveContest) measure(ctx context.Context, k kind) (result, error) {
	c := l.contest
	var res result
	if err := c.warmPinot(ctx, k); err != nil {
		return res, err
	}
	own := &turn{live: l, kind: k, table: c.base, ask: c.askDecant, staleness: k.staleness}
	star := &turn{live: l, kind: k, table: c.star, ask: c.askStar}
	base := &turn{live: l, kind: k, table: c.base, ask: c.askBase}
	var err error
	res.traffic, err = own.take(ctx)
	if err != nil {
		return res, err
	}
	for _, other := range []*turn{star, base} {
		if _, err := other.take(ctx); err != nil {
			return res, err
		}
	}
	for _, b := range own.timed() {
		res.addDecant(b.exchange.reply)
	}
	res.star = star.timings()
	res.base = base.timings()
	for side, t := range map[string]*turn{"Decant": own, "the star-tree": star} {
		for _, b := range t.asked {
			if err := l.check(ctx, k, b); err != nil {
				return res, fmt.Errorf("%s, over %s: %w", side, k.shape(t.table, b.exchange.question), err)
			}
		}
	}
	return res, nil
}

func (l liveContest) check(ctx context.Context, k kind, b bracketed) error {
	asOf := func(reached time.Time) (*answers.Reply, error) {
		q := b.exchange.question
		q.span.to = earlier(q.span.to, reached)
		return l.contest.askBase(ctx, k, q)
	}
	least, err := asOf(b.least)
	if err != nil || answers.Diff(b.exchange.reply, least, answers.Tolerance{}) == nil {
		return err
	}
	most, err := asOf(b.most)
	if err != nil {
		return err
	}
	return liesBetween(b.exchange.reply, least, most)
}

// liesBetween fails unless each cell of a one-row answer is between those of two others.
func liesBetween(got, least, most *answers.Reply) error {
	if answers.Diff(got, most, answers.Tolerance{}) == nil {
		return nil
	}
	have := got.ResultTable
	want := least.ResultTable
	wrong := fmt.Errorf("got %v, want between %v and %v", have, want, most.ResultTable)
	if len(have.Rows) != 1 || len(want.Rows) != 1 || len(most.ResultTable.Rows) != 1 || len(have.Rows[0]) != len(want.Rows[0]) ||
		!slices.Equal(have.DataSchema.ColumnNames, want.DataSchema.ColumnNames) ||
		!slices.Equal(have.DataSchema.ColumnDataTypes, want.DataSchema.ColumnDataTypes) {
		return wrong
	}
	for i, cell := range have.Rows[0] {
		if number(cell) < number(want.Rows[0][i]) || number(cell) > number(most.ResultTable.Rows[0][i]) {
			return wrong
		}
	}
	return nil
}

// number gives 0 for a cell that is no number.
func number(cell any) float64 {
	text, _ := cell.(json.Number)
	value, _ := text.Float64()
	return value
}
