package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"decant/internal/clock"
	"decant/internal/verify/answers"
)

// kind is a kind of query, and one row of a report.
type kind struct {
	name   string
	shape  shape
	span   func(n int) span
	target target
	// count is how many are timed. A third as many go before them, to warm up.
	count int
	// pace is the least time from one query to the next, so that the clock moves between them.
	pace time.Duration
	// staleness is what Decant's queries allow with maxStalenessMs.
	staleness time.Duration
}

// dashboardPace is 20 queries a second.
const dashboardPace = 50 * time.Millisecond

func (k kind) warmUps() int { return (k.count + 2) / 3 }

func (k kind) question(n int) question { return question{n, k.span(n)} }

// contest is a table, its star-tree twin if it has one, and the Decant that has its views.
type contest struct {
	rig        *rig
	decant     *decant
	base, star string
}

// startDecant gives the contest a Decant with a rollup at each of some grains. The caller must stop it.
func (c *contest) startDecant(ctx context.Context, keepsViews bool, grains ...string) error {
	d, err := c.rig.startDecant(ctx, c.base)
	if err != nil {
		return err
	}
	d.keepsViews = keepsViews
	var views []view
	for _, grain := range grains {
		views = append(views, rollup(c.base, grain))
	}
	if err := d.provide(ctx, views...); err != nil {
		d.stop()
		return err
	}
	c.decant = d
	return nil
}

// timings are how long one side took over each query.
type timings []time.Duration

func (t timings) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(t))[len(t)*p/100]
}

func (t timings) median() time.Duration { return t.percentile(50) }

// result is what was measured for one kind of query.
type result struct {
	base, star, decant timings
	// hits is how many of Decant's timed answers came from views, and miss is the result header of one that did not.
	hits    int
	miss    string
	traffic traffic
}

func (r *result) addDecant(reply *answers.Reply) {
	r.decant = append(r.decant, reply.Took)
	if reply.Rewritten() {
		r.hits++
	} else {
		r.miss = reply.Result()
	}
}

// exchange is a question and one side's reply.
type exchange struct {
	question question
	reply    *answers.Reply
}

func (c contest) askBase(ctx context.Context, k kind, q question) (*answers.Reply, error) {
	return c.rig.ask(ctx, c.rig.broker, k.shape(c.base, q))
}

func (c contest) askStar(ctx context.Context, k kind, q question) (*answers.Reply, error) {
	return c.rig.ask(ctx, c.rig.broker, k.shape(c.star, q))
}

func (c contest) askDecant(ctx context.Context, k kind, q question) (*answers.Reply, error) {
	text := k.shape(c.base, q)
	if k.staleness > 0 {
		text = fmt.Sprintf("SET maxStalenessMs = %d; %s", k.staleness.Milliseconds(), text)
	}
	return c.rig.ask(ctx, c.decant.url, text)
}

// warmPinot has the JVM compile what a kind of query runs, for a second or two on each table.
func (c contest) warmPinot(ctx context.Context, k kind) error {
	for _, table := range []string{c.base, c.star} {
		end := time.Now().Add(time.Duration(c.rig.scaled(1500, 1)) * time.Millisecond)
		for n := 0; table != "" && time.Now().Before(end); n++ {
			if _, err := c.rig.ask(ctx, c.rig.broker, k.shape(table, k.question(n))); err != nil {
				return err
			}
		}
	}
	return nil
}

// paced makes the calls from one number until before another, no faster than the kind's pace.
func (k kind) paced(ctx context.Context, from, to int, call func(n int) error) error {
	for n := from; n < to; n++ {
		next := time.Now().Add(k.pace)
		if err := call(n); err != nil {
			return err
		}
		if wait := time.Until(next); wait > 0 {
			if err := clock.Sleep(ctx, wait); err != nil {
				return err
			}
		}
	}
	return nil
}

// metered makes a kind's warm-up calls and then its timed ones, and gives Decant's traffic during those.
func (c contest) metered(ctx context.Context, k kind, call func(n int) error) (traffic, error) {
	if err := k.paced(ctx, 0, k.warmUps(), call); err != nil {
		return traffic{}, err
	}
	// Queries with no pace are over before Decant has loaded what they asked for.
	if k.pace == 0 {
		if err := c.decant.awaitQuiet(ctx); err != nil {
			return traffic{}, err
		}
	}
	read := c.decant.meter(ctx, c.base)
	err := k.paced(ctx, k.warmUps(), k.warmUps()+k.count, call)
	return read(), err
}

// measureAtRest is for tables that do not change. Decant goes first, and the other sides then get the same questions.
func (c contest) measureAtRest(ctx context.Context, k kind) (result, error) {
	var res result
	if err := c.warmPinot(ctx, k); err != nil {
		return res, err
	}
	var asked []exchange
	var err error
	res.traffic, err = c.metered(ctx, k, func(n int) error {
		q := k.question(n)
		reply, err := c.askDecant(ctx, k, q)
		asked = append(asked, exchange{q, reply})
		return err
	})
	if err != nil {
		return res, err
	}
	for _, e := range asked[k.warmUps():] {
		res.addDecant(e.reply)
	}
	res.base, err = k.repeat(ctx, asked, c.askBase, "Decant and the base table")
	if err != nil || c.star == "" {
		return res, err
	}
	res.star, err = k.repeat(ctx, asked, c.askStar, "Decant and the star-tree")
	return res, err
}

type asker func(context.Context, kind, question) (*answers.Reply, error)

// repeat puts the questions to another side, and fails unless it gives the same answers.
func (k kind) repeat(ctx context.Context, asked []exchange, ask asker, sides string) (timings, error) {
	var took timings
	err := k.paced(ctx, 0, len(asked), func(n int) error {
		reply, err := ask(ctx, k, asked[n].question)
		if err != nil {
			return err
		}
		if n >= k.warmUps() {
			took = append(took, reply.Took)
		}
		return k.compare(asked[n], reply, sides)
	})
	return took, err
}

func (k kind) compare(got exchange, want *answers.Reply, sides string) error {
	if err := answers.Diff(got.reply, want, answers.Tolerance{}); err != nil {
		return fmt.Errorf("%s differ over %s: %w", sides, k.shape("the table", got.question), err)
	}
	return nil
}

// measureInTurns has Decant and the base table take turns to go first. It is for sides that
// differ by less than Pinot drifts, and for a table that change alters before each turn.
func (c contest) measureInTurns(ctx context.Context, k kind, change func(context.Context) error) (result, error) {
	var res result
	if err := c.warmPinot(ctx, k); err != nil {
		return res, err
	}
	var err error
	res.traffic, err = c.metered(ctx, k, func(n int) error {
		if change != nil {
			if err := change(ctx); err != nil {
				return err
			}
		}
		q := k.question(n)
		sides := [2]asker{c.askDecant, c.askBase}
		var replies [2]*answers.Reply
		for _, side := range [2]int{n % 2, 1 - n%2} {
			reply, err := sides[side](ctx, k, q)
			if err != nil {
				return err
			}
			replies[side] = reply
		}
		if n >= k.warmUps() {
			res.addDecant(replies[0])
			res.base = append(res.base, replies[1].Took)
		}
		return k.compare(exchange{q, replies[0]}, replies[1], "Decant and the base table")
	})
	return res, err
}

// report measures kinds of query, and prints a row for each.
func report(ctx context.Context, measure func(context.Context, kind) (result, error), kinds ...kind) error {
	for _, k := range kinds {
		res, err := measure(ctx, k)
		if err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		printRow(k, res)
	}
	return nil
}
