package policy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

const (
	second, minute, hour, day = timerange.Second, timerange.Minute, timerange.Hour, timerange.Day
	slow                      = 200 * time.Millisecond
)

var (
	byCity  = tile{"sales", 1, slow}
	byShop  = tile{"sales", 2, slow}
	byCause = tile{"faults", 1, slow}
)

// serve runs a dashboard that refreshes twice a minute.
func (s *simulation) serve(length timerange.Span, dashboard ...tile) {
	step := min(max(length/200, 10*second), 10*minute)
	s.run(length, step, float64(step)/float64(30*second), dashboard...)
}

func TestFourShapesOnFourTablesHitWithinFiveMinutes(t *testing.T) {
	s := newSimulation(t, 20<<30)
	dashboard := []tile{byCity, byCause, {"calls", 1, slow}, {"visits", 1, 20 * time.Millisecond}}
	s.serve(5*minute, dashboard...)
	s.want(true, dashboard...)
}

func TestALongBuildIsFollowedByABreak(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.buildTime = 30 * minute
	s.serve(55*minute, byCity, byCause)
	s.wantActions(Create)
	s.serve(10*minute, byCity, byCause)
	s.wantActions(Create, Create)
}

func TestATileThatLoadsLateSharesTheFirstView(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(30*second, byCity)
	s.run(5*minute, 10*second, 1, byCity, byShop)
	s.want(true, byCity, byShop)
	s.wantActions(Create)
}

func TestNoViewIsMadeForLittle(t *testing.T) {
	for name, ask := range map[string]func(*simulation){
		"a query that came twice":  func(s *simulation) { s.run(10*minute, 5*minute, 1, byCity) },
		"a burst within a minute":  func(s *simulation) { s.run(30*second, 10*second, 100, byCity) },
		"a quick query, each hour": func(s *simulation) { s.run(day, hour, 1, tile{"sales", 1, 10 * time.Millisecond}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(t, 20<<30)
			ask(s)
			s.serve(hour)
			s.wantActions()
		})
	}
}

func TestAViewIsWidenedWithoutAGap(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(5*minute, byCity)
	for range 30 {
		s.serve(10*second, byCity, byShop)
		s.want(true, byCity)
	}
	s.want(true, byShop)
	s.wantActions(Create, Widen, Drop)
}

func TestAViewMakesRoomForItsWiderSelf(t *testing.T) {
	s := newSimulation(t, 130*mib)
	s.sizeOf = func(by columns) Bytes { return 100*mib + Bytes(by)*mib }
	s.serve(5*minute, byCity)
	s.serve(5*minute, byCity, byShop)
	s.want(true, byCity, byShop)
	s.wantActions(Create, Drop, Widen)
}

func TestViewsAreMergedOnceThatCostsLess(t *testing.T) {
	s := newSimulation(t, 200<<30)
	s.sizeOf = func(by columns) Bytes { return map[columns]Bytes{1: mib, 2: mib, 3: 50 << 30}[by] }
	s.serve(day, byCity, byShop)
	s.wantActions(Create, Create)
	s.sizeOf = func(columns) Bytes { return mib } // each shop is now in one city
	s.serve(day, byCity, byShop)
	s.wantActions(Create, Create, Merge, Drop, Drop)
	s.want(true, byCity, byShop)
}

func TestViewsFollowAWorkloadThatShifts(t *testing.T) {
	s := newSimulation(t, 150*mib) // for one view
	s.serve(3*day, byCity)
	s.serve(6*hour, byCause)
	s.want(true, byCity) // a busy morning does not outweigh three days
	if !slices.ContainsFunc(s.history, func(d Decision) bool { return d.Action == Decline && strings.Contains(d.Reason, "no room") }) {
		t.Errorf("no decision says why the new dashboard waits: %v", s.history)
	}
	s.serve(2*day, byCause)
	s.want(true, byCause)
	s.wantActions(Create, Drop, Create)
	for _, d := range s.history {
		if other := map[pinot.TableName]string{"sales": "faults", "faults": "sales"}[d.Table]; strings.Contains(fmt.Sprint(d), other) {
			t.Errorf("a decision tells of another table: %v", d)
		}
	}
}

func TestDayAndNightDoNotTakeTurns(t *testing.T) {
	s := newSimulation(t, 150*mib)
	for range 14 {
		s.serve(12*hour, byCity)
		s.serve(12*hour, byCause)
	}
	s.wantActions(Create)
}

func TestAViewOutlastsWeekendsButNotAWeek(t *testing.T) {
	s := newSimulation(t, 20<<30)
	for range 3 {
		s.serve(5*day, byCity)
		s.serve(2 * day)
	}
	s.serve(5*day - hour)
	s.wantActions(Create)
	s.serve(2 * hour)
	s.wantActions(Create, Drop)
}

func TestAViewThatSavesNoTimeIsDropped(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(hour, byCity)
	for key := range s.ledger.Members[0].Shapes {
		s.ledger.Members[0].Shapes[key] = fromView
		s.workload.Shapes[key].Missed = Tally{}
	}
	s.serve(8*day, byCity)
	s.wantActions(Create, Drop)
}

func TestAViewIsDroppedIfItsBuildsTakeLongerThanItSaves(t *testing.T) {
	// It saves 24 s in an hour.
	for hourly, want := range map[time.Duration][]Action{15 * time.Second: {Create}, 40 * time.Second: {Create, Drop}} {
		s := newSimulation(t, 20<<30)
		for range 8 * 24 {
			s.run(hour, 10*minute, 20, byCity)
			s.workload.Add(&Workload{Builds: map[pinot.TableName]time.Duration{viewName("sales", 1): hourly}})
		}
		s.wantActions(want...)
	}
}

func TestTimeWithoutDecantCountsAgainstNoView(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(hour, byCity)
	s.run(30*day, 30*day, 0)
	s.serve(day)
	s.wantActions(Create)
}

func TestAViewThatProvesTooLargeIsNotTriedAgainAtOnce(t *testing.T) {
	s := newSimulation(t, 250*mib)
	s.serve(day, byCause)
	s.surprise = 3
	s.serve(20*day, byCause, byCity)
	s.want(true, byCause)
	s.wantActions(Create, Create, Drop)
}

func TestASmallerBudgetKeepsTheBestViews(t *testing.T) {
	s := newSimulation(t, 20<<30)
	slower := tile{"calls", 1, 5 * slow}
	s.serve(day, byCity, slower, byCause)
	s.budget = 150 * mib
	s.serve(day, byCity, slower, byCause)
	s.want(true, slower)
	s.wantActions(Create, Create, Create, Drop, Drop)
}

func TestWhatAUserTouchesIsKept(t *testing.T) {
	for name, touch := range map[string]func(*simulation){
		"altered":        func(s *simulation) { s.others, s.views = []pinot.TableName{s.views[0].Name}, nil },
		"read by a view": func(s *simulation) { s.views[0].Claim = "another view reads it" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(t, 20<<30)
			s.serve(hour, byCity)
			s.views[0].Fault = "it is wrong"
			touch(s)
			s.budget = mib
			s.serve(hour)
			s.wantActions(Create, Keep)
		})
	}
}

func TestAViewThatAUserDropsRestsLongerEachTime(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(hour, byCity)
	for _, rest := range []timerange.Span{day, 2 * day, 4 * day} {
		s.remove(viewName("sales", 1))
		s.serve(rest-hour, byCity)
		s.want(false, byCity)
		s.serve(2*hour, byCity)
		s.want(true, byCity)
	}
}

func TestAForbiddenViewStaysAwayUntilItIsAllowed(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.serve(hour, byCity)
	ruling := Step{Decision: Decision{Action: Forbid, Table: "sales", View: viewName("sales", 1)}}
	s.ledger.Record(ruling) // and the view is left for a round to drop
	s.serve(40*day, byCity, byShop)
	s.want(false, byCity)
	s.want(true, byShop)
	ruling.Action = Allow
	s.ledger.Record(ruling)
	s.serve(5*minute, byCity, byShop)
	s.want(true, byCity)
}

func TestAViewThatCannotBeCheckedOrBuiltIsGivenUp(t *testing.T) {
	for _, built := range []bool{true, false} {
		now := timerange.Instant(100 * day)
		l := &Ledger{}
		w := World{Now: now, Budget: mib, Workload: &Workload{}, Views: []View{{Name: "v", OnTrial: true, Built: built, Progress: now}}}
		steps := l.Review(w)
		for ; len(steps) == 0 && w.Now < after(now, 2*hour); steps = l.Review(w) {
			if l.DueCheck(w) != nil {
				l.Unsettled("v", w.Now)
			}
			w.Now = after(w.Now, 10*second)
		}
		if len(steps) != 1 || steps[0].Action != Drop || since(now, w.Now) < 30*minute {
			t.Errorf("built %v: after %v, got %v", built, since(now, w.Now), steps)
		}
	}
}

func TestARefusedViewLetsOtherTablesGoFirst(t *testing.T) {
	s := newSimulation(t, 20<<30)
	slower := tile{"calls", 1, 5 * slow}
	for range 2 {
		s.now = after(s.now, minute)
		s.ask(slower, 5)
		s.ask(byCity, 5)
	}
	for _, want := range []pinot.TableName{"calls", "sales"} {
		search := s.ledger.Search(s.world())
		steps := s.ledger.Choose(s.world(), search, s.offers(search), nil)
		if len(steps) != 1 || steps[0].Table != want {
			t.Fatalf("got %v, want a view of %s", steps, want)
		}
		s.ledger.Refused(steps[0], errors.New("no"))
	}
}

func TestAShapeOfSeveralTablesGetsNoView(t *testing.T) {
	s := newSimulation(t, 20<<30)
	s.ask(byCity, 5)
	s.now = after(s.now, minute)
	s.ask(byCity, 5)
	shape := &s.workload.Shapes[KeyOf(byCity.shape())].Shape
	for _, searched := range []bool{true, false} {
		if got := s.ledger.Search(s.world()); (got != nil) != searched {
			t.Errorf("for the tables %v, got the search %v", shape.Tables, got)
		}
		shape.Tables = append(shape.Tables, "salaries")
	}
}

// The simulation checks the budget and the pace in every round.
func TestRandomWorkloadsDoNotFlap(t *testing.T) {
	drops := 0
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := newSimulation(t, Bytes(150+random.IntN(900))*mib)
			s.surprise = 0.5 + 2*random.Float64()
			var tiles []tile
			for i := range 12 {
				tiles = append(tiles, tile{pinot.TableName(fmt.Sprint("t", i%4)), columns(1 + (i/4+int(seed))%7), time.Duration(10+random.IntN(2000)) * time.Millisecond})
			}
			for range 30 {
				random.Shuffle(len(tiles), func(i, j int) { tiles[i], tiles[j] = tiles[j], tiles[i] })
				s.run(timerange.Span(1+random.IntN(48))*hour, 20*minute, float64(1+random.IntN(100)), tiles[:random.IntN(6)]...)
			}
			drops += checkNoFlapping(t, s.history)
		})
	}
	if drops < 20 {
		t.Errorf("only %d views were dropped, which tests little", drops)
	}
}

// checkNoFlapping fails if a view is made again within a day of its drop, unless another had taken in its shapes.
func checkNoFlapping(t *testing.T, history []Decision) (drops int) {
	dropped := map[pinot.TableName]timerange.Instant{}
	for _, d := range history {
		switch d.Action {
		case Drop:
			if !strings.Contains(d.Reason, "all of its queries") {
				dropped[d.View] = d.At
				drops++
			}
		case Create, Widen, Merge:
			if since(dropped[d.View], d.At) < day {
				t.Errorf("view %s is made again %v after its drop", d.View, since(dropped[d.View], d.At))
			}
		}
	}
	return drops
}

func TestMetersOfSeveralInstancesAddUp(t *testing.T) {
	totals := func(count, missed int64, took time.Duration, view pinot.TableName) []traffic.Shape {
		shape := byCity.shape()
		shape.Count, shape.Missed, shape.Took, shape.View, shape.Seen = count, missed, took, view, 1
		return []traffic.Shape{shape, {Text: "no view could answer this", Tables: shape.Tables, Count: count, Missed: count}}
	}
	spent := map[pinot.TableName]time.Duration{"auto": time.Minute}
	restarted, fresh := NewMeter(totals(100, 100, time.Hour, "")), NewMeter(nil)
	var all Workload
	all.Add(restarted.Read(totals(102, 102, time.Hour+2*time.Second, ""), spent))
	all.Add(fresh.Read(totals(3, 3, 3*time.Second, ""), spent))
	all.Add(fresh.Read(totals(7, 3, 4*time.Second, "auto"), spent))
	all.Add(fresh.Read(totals(9, 3, 5*time.Second, "a_users"), spent))
	all.Add(fresh.Read(totals(2, 2, 2*time.Second, ""), spent))     // its log has forgotten the shape
	all.Add(NewMeter(nil).Read(totals(1, 1, time.Second, ""), nil)) // a query that came once
	got := all.Shapes[KeyOf(byCity.shape())]
	if len(all.Shapes) != 1 || got.Missed != (Tally{7, 7 * time.Second, 1}) || len(got.Hits) != 1 || got.Hits["auto"] != (Tally{4, time.Second, 1}) {
		t.Errorf("got %d shapes, and %+v", len(all.Shapes), got)
	}
	if all.Builds["auto"] != 2*time.Minute {
		t.Errorf("each instance built for a minute, and both for %v", all.Builds["auto"])
	}
}

func TestAWorkloadKeepsItsHeaviestShapes(t *testing.T) {
	gained := &Workload{}
	for i := range 1000 {
		shape := traffic.Shape{Text: fmt.Sprint(i, strings.Repeat(" ", 8000)), Tables: []pinot.TableName{"sales"}}
		*gained.demandFor(KeyOf(shape)) = Demand{Shape: shape, Missed: Tally{Queries: float64(1 + i)}}
	}
	var all Workload
	all.Add(gained)
	if len(all.Shapes) == 0 || len(all.Shapes)*8000 > mostWorkloadBytes {
		t.Errorf("%d shapes are kept", len(all.Shapes))
	}
	for _, demand := range all.Shapes {
		if demand.Missed.Queries < 900 {
			t.Errorf("a shape of %v queries is kept", demand.Missed.Queries)
		}
	}
}
