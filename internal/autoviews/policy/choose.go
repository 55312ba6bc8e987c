package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"decant/internal/timerange"
)

const (
	// tenure is how long a new view cannot lose its room to another.
	tenure = timerange.Hour
	// mostMembers bounds the tables that automatic views add to Pinot.
	mostMembers = 20
)

// Room is the part of a budget that new views may fill, by rule 3.
func Room(budget Bytes) Bytes { return budget - budget/10 }

// Choose gives the steps that make the best of some offers, if any is good enough. Unserved says why some of
// the search's shapes have no offer. A search that ends with no view is put off, for longer each time.
func (l *Ledger) Choose(w World, search *Search, offers []*Offer, unserved map[Key]string) []Step {
	var bids []*bid
	for _, offer := range offers {
		if w.view(offer.Name) == nil && !slices.Contains(w.Others, offer.Name) {
			bids = append(bids, l.weigh(offer, w))
		}
	}
	slices.SortStableFunc(bids, func(a, b *bid) int { return cmp.Compare(a.price(), b.price()) })
	var declined []Decision
	for _, b := range bids {
		wanted := slices.ContainsFunc(b.Serves, func(s Service) bool { return s.New && slices.Contains(search.Missing, s.Shape) })
		onlyMerges := b.queries == 0 && len(b.replaces) > 1
		if !wanted && !onlyMerges {
			continue
		}
		steps, objection := l.accept(b, w)
		if objection == "" {
			return steps
		}
		if slices.ContainsFunc(b.Serves, func(s Service) bool {
			return slices.Contains(search.Missing, s.Shape) && l.Rests[s.Shape].Searches == 0
		}) {
			declined = append(declined, b.decision(Decline, w, objection))
		}
	}
	for _, key := range search.Missing {
		shape := w.Workload.Shapes[key].Shape
		if unserved[key] != "" && l.Rests[key].Searches == 0 {
			reason := fmt.Sprintf("No view is made for this shape, since %s.", unserved[key])
			declined = append(declined, Decision{At: w.Now, Action: Decline, Table: shape.Tables[0], Reason: reason, Shapes: []string{excerpt(shape.Text)}})
		}
	}
	l.Decisions = append(l.Decisions, declined...)
	l.PutOff(search, w.Now)
	return nil
}

// Refused records that the view of a step could not be made. Only its own shapes are put off, so that other tables get their turn.
func (l *Ledger) Refused(step Step, refusal error) {
	own := &Search{Merging: step.Action == Merge}
	for _, service := range step.Offer.Serves {
		if service.New {
			own.Missing = append(own.Missing, service.Shape)
		}
	}
	l.PutOff(own, step.At)
	step.Action, step.Reason, step.Refusal = Decline, "The statement that creates it failed.", refusal.Error()
	l.Record(step)
}

// accept gives the steps that make a bid's view, or else what speaks against it.
func (l *Ledger) accept(b *bid, w World) (steps []Step, objection string) {
	figures := fmt.Sprintf("would save about %s a day, and cost about %s a day and %v", inWords(b.forecast), inWords(b.cost()), b.bytes)
	if l.Ban(b.Name) != nil {
		return nil, "It is forbidden."
	}
	for _, rest := range l.Rests {
		if rest.View == b.Name && rest.Searches == 0 && w.Now < rest.Until {
			return nil, "It was dropped only lately."
		}
	}
	if b.forecast+b.freed < scaled(b.cost(), makeMargin) {
		return nil, "It " + figures + ", which is too little gain so far."
	}
	steps, fits := l.makeRoom(b, w)
	if !fits {
		return nil, fmt.Sprintf("It %s. The budget of %v and %d views has no room for that, and no view saves little enough to give way.", figures, w.Budget, mostMembers)
	}
	action, reason := Create, fmt.Sprintf("For %s that missed, it %s.", english.Plural(int(b.queries+0.5), "query", "queries"), figures)
	member := b.member(w)
	switch {
	case b.queries == 0:
		action, reason = Merge, fmt.Sprintf("It would cost about %s a day and %v, which is well below the views that it replaces.", inWords(b.cost()), b.bytes)
	case len(b.replaces) > 1:
		action = Merge
	case len(b.replaces) == 1:
		action = Widen
	}
	if len(b.replaces) > 0 {
		var names []string
		for _, m := range b.replaces {
			names = append(names, string(m.Name))
		}
		reason += " It takes the place of " + english.WordSeries(names, "and") + "."
	}
	return append(steps, Step{Decision: b.decision(action, w, reason), Offer: b.Offer, member: member}), ""
}

// makeRoom gives the drops after which a bid fits. The views that it replaces go first, since it will give all that they do.
func (l *Ledger) makeRoom(b *bid, w World) (steps []Step, fits bool) {
	excess, seats := b.bytes-Room(w.Budget), mostMembers-len(l.Members)+len(b.replaces)
	for _, m := range l.Members {
		excess += m.Bytes
	}
	others := slices.DeleteFunc(slices.Clone(l.Members), func(m *Member) bool {
		return slices.Contains(b.replaces, m) || since(m.Created, w.Now) < tenure
	})
	worth := func(m *Member) time.Duration { return m.worth(w.Now) }
	var givenUp time.Duration
	for _, m := range slices.Concat(b.replaces, byWorthPerByte(others, worth)) {
		replaced := slices.Contains(b.replaces, m)
		if excess <= 0 && (seats > 0 || replaced) {
			continue
		}
		step := m.step(Drop, w.Now, "View %s needs its room, and will answer all of its queries.", b.Name)
		if !replaced {
			step = m.step(Drop, w.Now, "It saves %s a day with its %v. A view that saves over twice as much needs the room.", inWords(worth(m)), m.Bytes)
			givenUp += worth(m)
			seats++
		}
		step.replaced = replaced
		steps = append(steps, step)
		excess -= m.Bytes
	}
	return steps, excess <= 0 && seats > 0 && (steps == nil || b.lost > displaceMargin*givenUp)
}
