package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"testing"
	"time"

	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// columns is a set of a table's columns. A query groups by some, and a view answers those whose columns it has.
type columns uint

// tile is a query that a dashboard sends again and again.
type tile struct {
	table    pinot.TableName
	by       columns
	onBroker time.Duration
}

func (q tile) shape() traffic.Shape {
	text := fmt.Sprint("SELECT ", q.by, " FROM ", q.table)
	return traffic.Shape{Text: text, Specimen: text, Tables: []pinot.TableName{q.table}}
}

type fakeView struct {
	View
	by       columns
	realSize Bytes
}

// simulation is a cluster with a Ledger. It takes the steps as package autoviews does.
type simulation struct {
	t      *testing.T
	now    timerange.Instant
	budget Bytes
	// sizeOf estimates a view, which turns out larger by the factor surprise.
	sizeOf    func(columns) Bytes
	surprise  float64
	buildTime timerange.Span

	ledger   Ledger
	workload Workload
	views    []*fakeView
	others   []pinot.TableName
	tiles    map[Key]tile
	history  []Decision
}

const (
	mib      = Bytes(1 << 20)
	fromView = time.Millisecond
)

func newSimulation(t *testing.T, budget Bytes) *simulation {
	return &simulation{
		t: t, now: timerange.At(time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)), budget: budget, surprise: 1, buildTime: 20 * timerange.Second, tiles: map[Key]tile{},
		sizeOf: func(by columns) Bytes { return 50 * mib << bits.OnesCount(uint(by)) },
	}
}

// run has a dashboard refresh some times in each step of a length of time, and goes round once in each.
func (s *simulation) run(length, step timerange.Span, refreshes float64, dashboard ...tile) {
	for end := after(s.now, length); s.now < end; {
		s.now = after(s.now, step)
		s.workload.Fade(s.now)
		for _, q := range dashboard {
			s.ask(q, refreshes)
		}
		s.round()
	}
}

func (s *simulation) answering(q tile) *fakeView {
	var best *fakeView
	for _, view := range s.views {
		if !view.OnTrial && view.Table == q.table && view.by&q.by == q.by && (best == nil || view.realSize < best.realSize) {
			best = view
		}
	}
	return best
}

func (s *simulation) ask(q tile, times float64) {
	demand := &Demand{Shape: q.shape(), Missed: Tally{times, scaled(q.onBroker, times), s.now}, Began: s.now}
	if view := s.answering(q); view != nil {
		demand = &Demand{Shape: q.shape(), Hits: map[pinot.TableName]Tally{view.Name: {times, scaled(fromView, times), s.now}}}
	}
	key := KeyOf(demand.Shape)
	s.tiles[key] = q
	s.workload.demandFor(key).add(demand)
}

func (s *simulation) world() World {
	w := World{Now: s.now, Budget: s.budget, Workload: &s.workload, Others: s.others}
	for _, view := range s.views {
		if since(view.Progress, s.now) >= s.buildTime {
			view.Built, view.Bytes = true, view.realSize
		}
		w.Views = append(w.Views, view.View)
	}
	return w
}

func (s *simulation) round() {
	w := s.world()
	steps, due, search := s.ledger.Review(w), s.ledger.DueCheck(w), s.ledger.Search(w)
	switch {
	case len(steps) > 0:
	case due != nil:
		s.view(due.Name).OnTrial = false
		s.ledger.Passed(due.Name, "a query", s.now)
	case search != nil:
		steps = s.ledger.Choose(w, search, s.offers(search), nil)
	}
	for _, step := range steps {
		s.take(step)
	}
	s.checkBudget()
	if len(s.ledger.Decisions) > 0 {
		s.history = append(s.history, s.ledger.Decisions...)
		s.restart()
	}
}

// restart keeps of the Ledger only what is stored.
func (s *simulation) restart() {
	stored, err := json.Marshal(s.ledger)
	s.ledger = Ledger{}
	if err != nil || json.Unmarshal(stored, &s.ledger) != nil {
		s.t.Fatalf("the ledger cannot be stored: %v", err)
	}
}

func (s *simulation) view(name pinot.TableName) *fakeView {
	return s.views[slices.IndexFunc(s.views, func(view *fakeView) bool { return view.Name == name })]
}

func (s *simulation) remove(name pinot.TableName) {
	s.views = slices.DeleteFunc(s.views, func(view *fakeView) bool { return view.Name == name })
}

func (s *simulation) take(step Step) {
	if step.Action == Keep {
		s.others = append(s.others, step.View)
	}
	s.remove(step.View)
	if step.Offer != nil {
		view := &fakeView{View: View{Name: step.View, Table: step.Table, Progress: s.now, OnTrial: true}}
		for _, service := range step.Offer.Serves {
			view.by |= s.tiles[service.Shape].by
		}
		view.realSize = Bytes(float64(s.sizeOf(view.by)) * s.surprise)
		s.views = append(s.views, view)
	}
	s.ledger.Record(step)
}

// offers has a view for each shape that none answers, and one for all the search's shapes of each table.
func (s *simulation) offers(search *Search) (offers []*Offer) {
	byTable := map[pinot.TableName][]Service{}
	for _, key := range slices.Concat(search.Missing, search.Nearly, search.Served) {
		q := s.tiles[key]
		service := Service{Shape: key, New: s.answering(q) == nil, Rows: 1e7, Share: 0.95}
		if service.New {
			offers = append(offers, s.offer(q.table, service))
		}
		byTable[q.table] = append(byTable[q.table], service)
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		offers = append(offers, s.offer(table, byTable[table]...))
	}
	return offers
}

func (s *simulation) offer(table pinot.TableName, serves ...Service) *Offer {
	var by columns
	for _, service := range serves {
		by |= s.tiles[service.Shape].by
	}
	size := s.sizeOf(by)
	return &Offer{Name: viewName(table, by), Table: table, Bytes: size, Density: float64(size) / (100 << 30), TableRows: 1e8, DailyRows: 1e6, Serves: serves}
}

func viewName(table pinot.TableName, by columns) pinot.TableName {
	return pinot.TableName(fmt.Sprint(table, "_by_", by))
}

// checkBudget holds after every round, as does the pace.
func (s *simulation) checkBudget() {
	var used Bytes
	onTrial := 0
	for _, view := range s.views {
		used += view.Bytes
		if view.OnTrial {
			onTrial++
		}
	}
	if used > s.budget || onTrial > 1 || len(s.views) > mostMembers+1 {
		s.t.Fatalf("at %v, %d views take %v of %v, and %d are being built: %v", s.now, len(s.views), used, s.budget, onTrial, s.history)
	}
}

// want checks which of some tiles a view answers.
func (s *simulation) want(answered bool, tiles ...tile) {
	s.t.Helper()
	for _, q := range tiles {
		if (s.answering(q) != nil) != answered {
			s.t.Fatalf("at %v, want answered to be %v for %v: %v", s.now, answered, q, s.history)
		}
	}
}

// wantActions checks the decisions so far, but for those that declined a view or began to use one.
func (s *simulation) wantActions(want ...Action) {
	s.t.Helper()
	var got []Action
	for _, d := range s.history {
		if d.Action != Decline && d.Action != Use {
			got = append(got, d.Action)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %v, want %v: %v", got, want, s.history)
	}
}
