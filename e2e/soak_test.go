package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

// TestSoak streams a simulated day at a time into each kind of table, and compares
// Decant with the broker while the rows arrive and once they have. DECANT_SOAK, such
// as 90s, says how long to go on for, and DECANT_SOAK_SEED picks other rows.
func TestSoak(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	length, err := time.ParseDuration(cmp.Or(os.Getenv("DECANT_SOAK"), "0s"))
	must(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DECANT_SOAK_SEED"), "1"), 10, 64)
	must(t, err)
	for name, spec := range map[string]streamSpec{"realtime": {}, "hybrid": {hybrid: true}, "upsert": {keyed: c.upserts()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec.segmentRows, spec.partitions = 400, 2
			s := &soak{stream: c.newStream(t, spec), spec: spec, random: rand.New(rand.NewPCG(seed, 0)), byDay: map[int64][]object{}}
			s.run(t, length)
		})
	}
}

const (
	soakHistory  = 3 // days that are there before the view
	soakLeast    = 3 // days that are streamed
	soakHourRows = 40
)

type soak struct {
	*stream
	spec   streamSpec
	random *rand.Rand
	decant *decant

	produced int64
	byDay    map[int64][]object // the first version of every row

	asked, fromView int // while rows arrived
}

func (s *soak) run(t *testing.T, length time.Duration) {
	for hours := range int64(soakHistory * 24) {
		s.streamHour(t, hours)
	}
	s.awaitConsumed(t)
	if s.spec.hybrid {
		s.uploadDay(t, 0)
		s.decant = s.startDecant(t, newCable(t, s.zooKeeper).asZooKeeper, withMemory)
	} else {
		s.decant = s.startDecant(t)
	}
	s.hourlyView(t, s.decant, "")
	today := int64(soakHistory)
	for end := time.Now().Add(length); !t.Failed() && (today < soakHistory+soakLeast || time.Now().Before(end)); today++ {
		s.whileComparing(t, func() { s.streamDay(t, today) })
		s.compareAtRest(t, today)
	}
	t.Logf("%d days, %d rows, %d commits; %d of %d answers came from the view while rows arrived",
		today-soakHistory, s.produced, len(s.sealed(t)), s.fromView, s.asked)
	if 2*s.fromView <= s.asked {
		t.Error("too few answers came from the view to show anything")
	}
}

func (s *soak) streamDay(t *testing.T, today int64) {
	pace := time.NewTicker(60 * time.Millisecond)
	defer pace.Stop()
	for hours := range int64(24) {
		<-pace.C
		s.streamHour(t, 24*today+hours)
		switch {
		case hours == 6 && s.spec.hybrid:
			s.uploadDay(t, today-2)
		case hours == 18 && s.spec.keyed != nil:
			s.reviseDay(t, today)
		}
	}
}

// streamHour produces an hour's rows, one of which is up to a week late.
func (s *soak) streamHour(t *testing.T, hours int64) {
	rows, today := make([]object, soakHourRows), hours/24
	for i := range rows {
		start := hours * hour
		if late := s.random.Int64N(8); i == 0 && late <= today && !s.vanishes(today-late, today) {
			start -= late * day
		}
		rows[i] = streamRow(s.produced+int64(i), day0+start+s.random.Int64N(hour))
		s.byDay[start/day] = append(s.byDay[start/day], rows[i])
	}
	s.send(t, rows)
}

// vanishes reports whether a late row would show until the boundary passes it, since
// its day has been uploaded without it. That would make a count fall.
func (s *soak) vanishes(late, today int64) bool {
	return s.spec.hybrid && late <= today-2 && late >= today-4
}

func (s *soak) send(t *testing.T, rows []object) {
	s.produce(t, rows...)
	s.produced += int64(len(rows))
}

func (s *soak) uploadDay(t *testing.T, i int64) {
	s.push(t, fmt.Sprint("day", i), corrected(s.byDay[i]))
}

// reviseDay updates some keys of one day, which may move to another. Only the keys
// of kind k2 also change their group, or are deleted.
func (s *soak) reviseDay(t *testing.T, today int64) {
	keys := s.byDay[today-s.random.Int64N(min(today, 7)+1)]
	var rows []object
	for range 12 {
		first := keys[s.random.IntN(len(keys))]
		row := revised(first["id"].(int64), first["ts"].(int64), object{"version": today, "amount": 1000 * today})
		if s.random.IntN(2) == 0 {
			row["ts"] = day0 + today*day
		}
		if row["kind"] == "k2" {
			row["kind"], row["deleted"] = "regrouped", s.random.IntN(2) == 0
		}
		rows = append(rows, row)
	}
	s.send(t, rows)
}

func (s *soak) awaitConsumed(t *testing.T) {
	s.awaitCount(t, s.produced, "%s_REALTIME OPTION(skipUpsert=true)", s.name)
}

// compareAtRest allows no difference, not even in the first answer, and goes on
// until the view answers.
func (s *soak) compareAtRest(t *testing.T, today int64) {
	s.awaitConsumed(t)
	ragged := s.totalsBefore(day0 + day + s.random.Int64N(today*day))
	eventually(t, func() error { return s.compareOnce(t, s.totals(), true) })
	eventually(t, func() error { return s.compareOnce(t, ragged, false) })
}

func (s *soak) compareOnce(t *testing.T, sql string, fromView bool) error {
	query := answers.Query{SQL: sql}
	before, got, after := s.ask(t, query), s.decant.query(t, query), s.ask(t, query)
	if err := cmp.Or(after.Err(), answers.Diff(before, after, answers.Tolerance{})); err != nil {
		return fmt.Errorf("the table is not at rest: %w", err)
	}
	if err := answers.Diff(got, after, answers.Tolerance{}); err != nil {
		t.Fatalf("%s\n%s: %v", sql, got.Result(), err)
	}
	return unless(got.Rewritten() || !fromView, "%s gets %s", sql, got.Result())
}

// tally is an answer's counts and sums by group, and when it was complete.
type tally struct {
	at     time.Time
	values map[string]float64
	result string
}

// growing is a query none of whose values ever falls, so that two of the broker's
// answers bound all those between them. Its slack is how much older than Decant's
// answer the lower bound is. A server reads its segments one after another, so it may
// itself miss a key that is being updated, or see it twice.
func (s *soak) growing() (sql string, slack time.Duration) {
	if s.spec.keyed == nil {
		return s.totals(), 0
	}
	return fmt.Sprintf("SELECT kind, COUNT(*), SUM(amount) FROM %s WHERE kind IN ('k0', 'k1') GROUP BY kind", s.name), time.Second
}

func askTally(url, sql string) (tally, error) {
	reply, err := answers.Ask(context.Background(), http.DefaultClient, url+"/query/sql", answers.Query{SQL: sql, Options: "timeoutMs=60000"})
	if err != nil {
		return tally{}, err
	}
	got := tally{time.Now(), map[string]float64{}, reply.Result()}
	for _, row := range reply.ResultTable.Rows {
		keys := len(row) - 2
		for i, name := range []string{"count", "sum"} {
			got.values[fmt.Sprint(name, row[:keys])], _ = strconv.ParseFloat(fmt.Sprint(row[keys+i]), 64) // what is no number is out of bounds
		}
	}
	return got, reply.Err()
}

// atMost fails if a value of a is above the same value of b.
func (a tally) atMost(b tally) error {
	for name, value := range a.values {
		if value > b.values[name] {
			return fmt.Errorf("%s is %v and then %v", name, value, b.values[name])
		}
	}
	return nil
}

func (s *soak) whileComparing(t *testing.T, move func()) {
	moving, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- s.compareMoving(moving) }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}()
	move()
}

func (s *soak) compareMoving(moving context.Context) error {
	sql, slack := s.growing()
	first, err := askTally(s.broker, sql)
	for broker := []tally{first}; err == nil && moving.Err() == nil; {
		newer := slices.IndexFunc(broker, func(t tally) bool { return time.Since(t.at) < slack })
		if newer < 0 {
			newer = len(broker)
		}
		broker = broker[max(newer-1, 0):]
		var after tally
		after, err = s.askBetween(broker[0], sql, slack > 0)
		broker = append(broker, after)
	}
	return err
}

// askBetween asks Decant and then the broker, whose answer it gives.
func (s *soak) askBetween(before tally, sql string, unsteady bool) (after tally, err error) {
	got, err := askTally(s.decant.QueryURL, sql)
	if err != nil {
		return tally{}, err
	}
	after, err = askTally(s.broker, sql)
	upper := after
	if err == nil && unsteady && got.atMost(after) != nil {
		// The broker may have missed keys, but not with every version of them in sight.
		upper, err = askTally(s.broker, strings.Replace(sql, "COUNT(*)", "DISTINCTCOUNT(id)", 1)+" OPTION(skipUpsert=true)")
	}
	if s.asked++; err != nil || !strings.Contains(got.result, rewritten) {
		return after, err // the answer was the broker's own
	}
	s.fromView++
	if err := before.atMost(got); err != nil {
		return after, fmt.Errorf("rows were missed: from the broker to Decant, %w", err)
	}
	if err := got.atMost(upper); err != nil {
		return after, fmt.Errorf("rows were counted twice: from Decant to the broker, %w", err)
	}
	return after, nil
}
