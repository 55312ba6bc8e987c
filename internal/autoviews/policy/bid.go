package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// shortestForecast is the least time that a shape's misses are taken to have come in.
const shortestForecast = 5 * timerange.Minute

// Offer is a view that could be made. Its figures are estimates.
type Offer struct {
	Name, Table pinot.TableName
	Statement   string
	Bytes       Bytes
	// Density is its rows for each of the table's. The table has TableRows, and gains DailyRows in a day.
	Density, TableRows, DailyRows float64
	Serves                        []Service
}

// Service is what an Offer does for one shape.
type Service struct {
	Shape Key
	// New says that no view answers the shape yet.
	New bool
	// Rows are the table's in the time that one query asks for, and Share is the part of them that it would be spared.
	Rows, Share float64
	Probe       Probe
}

func (o *Offer) serves(key Key) bool {
	return slices.ContainsFunc(o.Serves, func(s Service) bool { return s.Shape == key })
}

// bid is an Offer, weighed.
type bid struct {
	*Offer
	replaces []*Member
	bytes    Bytes
	// lost is the time that it would have saved its new shapes so far, and forecast what it would save them in a day.
	lost, forecast time.Duration
	queries        float64
	upkeep         time.Duration
	// freed is the cost of the views that it replaces, less what their shapes lose by reading a larger view.
	freed time.Duration
}

func (b *bid) cost() time.Duration { return costOf(b.upkeep, b.bytes) }

// price is the cost that it adds for the time that it saves. That of a merge is below zero.
func (b *bid) price() float64 { return float64(b.cost()-b.freed) / float64(max(b.forecast, 1)) }

func (l *Ledger) weigh(offer *Offer, w World) *bid {
	b := &bid{Offer: offer, bytes: offer.Bytes}
	var took time.Duration
	var rows float64
	for _, service := range offer.Serves {
		demand := w.Workload.Shapes[service.Shape]
		if rest := l.Rests[service.Shape]; rest.View == offer.Name {
			b.bytes = max(b.bytes, rest.Bytes)
		}
		took += demand.Missed.Took
		rows += demand.Missed.Queries * service.Rows
		if service.New {
			lost := scaled(demand.Missed.Took, service.Share)
			b.lost += lost
			b.forecast += scaled(lost, 1/(1-fade(max(since(demand.Began, w.Now), shortestForecast))))
			b.queries += demand.Missed.Queries
		}
	}
	b.upkeep = upkeepOf(offer, took, rows)
	for _, m := range l.Members {
		answered := m.answered(w)
		if m.Table == offer.Table && len(answered) > 0 && !slices.ContainsFunc(answered, func(key Key) bool { return !offer.serves(key) }) {
			b.replaces = append(b.replaces, m)
			b.freed += m.Cost() - scaled(m.worth(w.Now), max(0, offer.Density-m.Density))
			b.upkeep = max(b.upkeep, m.Upkeep)
		}
	}
	return b
}

// upkeepOf estimates the time that a view's builds take in a day, from the time that queries took for some rows.
// The first build is spread over a month.
func upkeepOf(offer *Offer, took time.Duration, rows float64) time.Duration {
	const (
		slowestRow = time.Microsecond // what a query takes beyond that is not for its rows
		buildScans = 2                // a build groups by more keys than a query, and writes
	)
	perRow := min(float64(took)/max(rows, 1), float64(slowestRow))
	return time.Duration(buildScans * perRow * (offer.DailyRows + offer.TableRows/30))
}

// mostShown bounds the shapes of a decision, and the probes of a check.
const mostShown = 5

func (b *bid) decision(action Action, w World, reason string) Decision {
	d := Decision{At: w.Now, Action: action, Table: b.Table, View: b.Name, Reason: reason, Statement: b.Statement}
	for _, service := range b.Serves[:min(len(b.Serves), mostShown)] {
		d.Shapes = append(d.Shapes, excerpt(w.Workload.Shapes[service.Shape].Shape.Text))
	}
	return d
}

func excerpt(text string) string {
	const most = 500
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

func (b *bid) member(w World) *Member {
	m := &Member{
		Name: b.Name, Table: b.Table, Created: w.Now, Paid: w.Now, Shapes: map[Key]time.Duration{},
		Bytes: b.bytes, Density: b.Density, Upkeep: b.upkeep, Estimate: b.upkeep, Credit: b.lost,
	}
	for _, old := range b.replaces {
		m.Replaces = append(m.Replaces, old.Name)
		m.Credit += old.worth(w.Now)
		for _, key := range old.answered(w) {
			m.Shapes[key] = old.Shapes[key]
		}
	}
	for _, service := range b.Serves {
		m.Shapes[service.Shape] = cmp.Or(w.Workload.Shapes[service.Shape].Missed.mean(), m.Shapes[service.Shape])
		if len(m.Probes) < mostShown {
			m.Probes = append(m.Probes, service.Probe)
		}
	}
	return m
}
