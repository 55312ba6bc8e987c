package policy

import (
	"fmt"
	"slices"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

const (
	// patience is of rule 1.
	patience = timerange.Week
	// stalled is how long a first build may go without a new bucket.
	stalled = timerange.Hour
	// mostChecks is how often a check may fail to settle anything, which takes about an hour.
	mostChecks = 8
	// What a first build takes beyond shortBuild is followed by as long a break.
	shortBuild, longestBreak = 2 * timerange.Minute, timerange.Hour
)

// Review brings the Ledger up to date with the world, and gives the steps that keep or drop views.
func (l *Ledger) Review(w World) (steps []Step) {
	l.skipAbsence(w.Now)
	l.Budget, l.Reviewed = w.Budget, w.Now
	l.forgetRests(w.Now)
	l.noteDepartures(w)
	var staying []*Member
	for _, view := range w.Views {
		member := l.follow(view, w)
		if step, leaves := l.judge(member, view, w); leaves {
			steps = append(steps, step)
		} else {
			staying = append(staying, member)
		}
	}
	return append(steps, fitBudget(staying, w)...)
}

// skipAbsence keeps a time in which Decant did not run from counting against views.
func (l *Ledger) skipAbsence(now timerange.Instant) {
	if since(l.Reviewed, now) < timerange.Hour {
		return
	}
	for _, m := range l.Members {
		m.Paid = after(m.Paid, since(l.Reviewed, now))
		m.CheckAt = max(m.CheckAt, now)
	}
}

// noteDepartures records what users have done to members.
func (l *Ledger) noteDepartures(w World) {
	for _, m := range slices.Clone(l.Members) {
		switch {
		case w.view(m.Name) != nil:
		case slices.Contains(w.Others, m.Name):
			l.Record(m.step(Keep, w.Now, "It is now a user's view, since a user has changed or replaced it."))
		default:
			l.Record(m.step(Drop, w.Now, "A user has dropped or renamed it."))
		}
	}
}

func (w World) view(name pinot.TableName) *View {
	i := slices.IndexFunc(w.Views, func(view View) bool { return view.Name == name })
	if i < 0 {
		return nil
	}
	return &w.Views[i]
}

func (m *Member) step(action Action, now timerange.Instant, format string, args ...any) Step {
	return Step{Decision: Decision{At: now, Action: action, Table: m.Table, View: m.Name, Reason: fmt.Sprintf(format, args...)}}
}

// follow updates a view's member. A view has none if it was recovered, or made just before a crash.
func (l *Ledger) follow(view View, w World) *Member {
	m := l.Member(view.Name)
	if m == nil {
		m = &Member{Name: view.Name, Table: view.Table, Created: w.Now, Paid: w.Now, Shapes: map[Key]time.Duration{}}
		l.Members = append(l.Members, m)
	}
	if view.Built && view.Bytes > 0 || view.Bytes > m.Bytes { // until then, the estimate holds its room
		m.Bytes = view.Bytes
	}
	m.measure(w)
	return m
}

// judge says whether a view is to leave, for a reason that has nothing to do with the budget.
func (l *Ledger) judge(m *Member, view View, w World) (step Step, leaves bool) {
	successor := l.successorOf(m, w)
	switch {
	case view.Claim != "":
		return m.step(Keep, w.Now, "It is now a user's view, since %s.", view.Claim), true
	case l.Ban(m.Name) != nil:
		return m.step(Drop, w.Now, "It is forbidden."), true
	case view.Fault != "":
		return m.step(Drop, w.Now, "It cannot stay, since %s.", view.Fault), true
	case successor != nil:
		step = m.step(Drop, w.Now, "View %s now answers all of its queries.", successor.Name)
		step.replaced = true
		return step, true
	case view.OnTrial && !view.Built && since(max(view.Progress, m.CheckAt), w.Now) > stalled:
		return m.step(Drop, w.Now, "Its build has made no progress for %v.", stalled), true
	case view.OnTrial && m.Checks >= mostChecks:
		return m.step(Drop, w.Now, "It could not be compared with the broker in %d attempts.", mostChecks), true
	case since(m.Paid, w.Now) > patience:
		return m.step(Drop, w.Now, "For %v it has been unused, or has saved less than the %s a day that it costs.", patience, inWords(m.Cost())), true
	}
	return Step{}, false
}

// successorOf finds the member that has been made in another's place and has passed its check, or gives nil.
func (l *Ledger) successorOf(old *Member, w World) *Member {
	for _, m := range l.Members {
		view := w.view(m.Name)
		if slices.Contains(m.Replaces, old.Name) && m.Created > old.Created && !view.OnTrial && view.Fault == "" {
			return m
		}
	}
	return nil
}

// fitBudget drops what has outgrown the budget. It keeps the members that give the most for their bytes.
func fitBudget(members []*Member, w World) (steps []Step) {
	var doomed []pinot.TableName // in any case, once their successor has passed
	for _, m := range members {
		if w.view(m.Name).OnTrial {
			doomed = append(doomed, m.Replaces...)
		}
	}
	rank := func(m *Member) time.Duration {
		switch {
		case slices.Contains(doomed, m.Name):
			return 0
		case w.view(m.Name).OnTrial: // rule 2 holds for a view that proves larger than its estimate, too
			return m.worth(w.Now) / displaceMargin
		}
		return m.worth(w.Now)
	}
	room := w.Budget
	for _, m := range slices.Backward(byWorthPerByte(members, rank)) {
		if m.Bytes <= room {
			room -= m.Bytes
			continue
		}
		step := m.step(Drop, w.Now, "The budget of %v has no room for its %v, with which it saves %s a day.", w.Budget, m.Bytes, inWords(m.worth(w.Now)))
		step.replaced = slices.Contains(doomed, m.Name)
		steps = append(steps, step)
	}
	return steps
}

// DueCheck gives the member that is to be checked against the broker now, or nil.
func (l *Ledger) DueCheck(w World) *Member {
	for _, m := range l.Members {
		view := w.view(m.Name)
		if view != nil && view.OnTrial && view.Built && m.CheckAt <= w.Now {
			return m
		}
	}
	return nil
}

// Unsettled records a check that could compare nothing.
func (l *Ledger) Unsettled(name pinot.TableName, now timerange.Instant) {
	if m := l.Member(name); m != nil {
		m.CheckAt = after(now, doubled(15*timerange.Second, m.Checks, timerange.Hour))
		m.Checks++
	}
}

// Passed records that a view agreed with the broker. The cluster then gets a break, if the build was a long one.
func (l *Ledger) Passed(name pinot.TableName, comparisons string, now timerange.Instant) {
	m := l.Member(name)
	if m == nil {
		return
	}
	l.Record(m.step(Use, now, "It is built, and gave the broker's answer to %s.", comparisons))
	l.QuietUntil = after(now, min(since(m.Created, now)-shortBuild, longestBreak))
	m.Probes = nil
	m.Paid = now
	for key := range m.Shapes { // whose misses until now call for no other view
		rest := l.Rests[key]
		rest.Until, rest.Searches = max(rest.Until, now), 0
		l.setRest(key, rest)
	}
}
