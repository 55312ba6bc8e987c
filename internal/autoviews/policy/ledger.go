// Package policy decides which automatic views there should be. It does no I/O and reads no
// clock: a World goes in, and Steps come out. Whoever takes a step writes it into the Ledger.
//
// A view's worth is the time that it saves queries in a day, and its cost is the time that its
// upkeep takes in a day, with a rent for its bytes. Four rules keep views from coming and going:
//
//  1. A view is made only if it is worth half as much again as it costs, and dropped only after a week in which it was worth less.
//  2. It takes another's room only if it is worth twice as much, by queries that have come and not by a forecast.
//  3. A tenth of the budget is left for views to grow into.
//  4. The shapes of a dropped view get no other for a day, and for twice as long after each further drop.
package policy

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Bytes is an amount of storage, over all replicas.
type Bytes int64

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// World is what a decision rests on, besides the Ledger.
type World struct {
	Now    timerange.Instant
	Budget Bytes
	// Views are the automatic ones that the catalog has. Others names the rest.
	Views  []View
	Others []pinot.TableName
	// Workload is that of all instances, faded until Now.
	Workload *Workload
}

// View is an automatic view as it stands.
type View struct {
	Name, Table pinot.TableName
	Bytes       Bytes // zero if the servers did not say
	// Built says that its first pass has ended, and Progress is when it was made or last gained a bucket.
	Built    bool
	Progress timerange.Instant
	OnTrial  bool
	// Claim says how a user has come to rely on it, if one has. Fault says why it must not stay, if so.
	Claim, Fault string
}

// Ledger is all that the policy remembers. Its zero value is empty.
type Ledger struct {
	// Budget is that of the last review, which was at Reviewed.
	Budget   Bytes             `json:"budget"`
	Reviewed timerange.Instant `json:"reviewedMs"`
	// QuietUntil is when the next view may be built, and MergeAt when to look for views to merge.
	QuietUntil timerange.Instant `json:"quietUntilMs,omitempty"`
	MergeAt    timerange.Instant `json:"mergeAtMs,omitempty"`

	Members []*Member    `json:"members"`
	Bans    []Ban        `json:"bans,omitempty"`
	Rests   map[Key]Rest `json:"rests,omitempty"`

	// Decisions are those that have been made since the Ledger was read.
	Decisions []Decision `json:"-"`
}

// Member is what is remembered of an automatic view.
type Member struct {
	Name    pinot.TableName   `json:"name"`
	Table   pinot.TableName   `json:"table"`
	Created timerange.Instant `json:"createdMs"`
	// Shapes are those that it serves, each with the time that the broker takes for one query, if that is known.
	Shapes map[Key]time.Duration `json:"shapes"`
	// Replaces are the members to drop once it has passed its check.
	Replaces []pinot.TableName `json:"replaces,omitempty"`
	// Probes are queries to check it with. Checks counts the checks that settled nothing, and CheckAt is when to try again.
	Probes  []Probe           `json:"probes,omitempty"`
	Checks  int               `json:"checks,omitempty"`
	CheckAt timerange.Instant `json:"checkAtMs,omitempty"`

	Bytes   Bytes   `json:"bytes"`
	Density float64 `json:"density"`
	// Upkeep is the time that its builds take in a day. What is measured takes the place of the Estimate, as that fades.
	Upkeep   time.Duration `json:"upkeepNanos"`
	Estimate time.Duration `json:"estimateNanos"`
	// Credit is what it would have saved before it was made. That fades as the queries do.
	Credit time.Duration `json:"creditNanos"`
	// Saved is what it has been measured to save, and Paid is its latest hit while it was worth its cost.
	Saved time.Duration     `json:"savedNanos"`
	Paid  timerange.Instant `json:"paidMs"`
}

// Probe is a query with made-up values, and its options.
type Probe struct {
	SQL     string `json:"sql"`
	Options string `json:"options,omitempty"`
}

// Ban keeps a view from being made again, and any other from being made for its shapes.
type Ban struct {
	Name   pinot.TableName `json:"name"`
	Table  pinot.TableName `json:"table"`
	Shapes []Key           `json:"shapes"`
}

// Rest is a time in which no view is sought for a shape.
type Rest struct {
	Until timerange.Instant `json:"untilMs"`
	// Searches counts those in a row that ended with no view, and Drops counts the shape's views that were dropped.
	Searches int `json:"searches,omitempty"`
	Drops    int `json:"drops,omitempty"`
	// View is the last of those, and Bytes is its size, which is then known better than by any estimate.
	View  pinot.TableName `json:"view,omitempty"`
	Bytes Bytes           `json:"bytes,omitempty"`
}

// Action is what a decision does.
type Action string

// The actions.
const (
	Create  Action = "create"
	Widen   Action = "widen"
	Merge   Action = "merge"
	Use     Action = "use"
	Drop    Action = "drop"
	Decline Action = "decline"
	Keep    Action = "keep"
	Forbid  Action = "forbid"
	Allow   Action = "allow"
)

// Decision is one line of the history. It tells only of its Table, since the right to read that is all that its readers need.
type Decision struct {
	At     timerange.Instant `json:"atMs"`
	Action Action            `json:"action"`
	Table  pinot.TableName   `json:"table"`
	View   pinot.TableName   `json:"view,omitempty"`
	Reason string            `json:"reason"`
	// Statement made the view, or would have. Shapes are a few of those that the decision is for.
	Statement string   `json:"statement,omitempty"`
	Shapes    []string `json:"shapes,omitempty"`
	// Refusal is the error that the Statement got. It is only for those who may send that statement.
	Refusal string `json:"refusal,omitempty"`
}

// Why is the reason with any refusal.
func (d Decision) Why() string { return strings.TrimSpace(d.Reason + " " + d.Refusal) }

// Step is a decision that has yet to be carried out: to make the view of an Offer, or to keep or drop a view.
type Step struct {
	Decision
	Offer *Offer

	member   *Member // to add
	replaced bool    // a dropped view's shapes have another
}

// Member finds a member, or gives nil.
func (l *Ledger) Member(name pinot.TableName) *Member {
	i := slices.IndexFunc(l.Members, func(m *Member) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return l.Members[i]
}

// Ban finds the ban on a view, whose name may be in any letter case, or gives nil.
func (l *Ledger) Ban(name pinot.TableName) *Ban {
	i := slices.IndexFunc(l.Bans, func(ban Ban) bool { return ban.Name.Fold() == name.Fold() })
	if i < 0 {
		return nil
	}
	return &l.Bans[i]
}

// Active reports whether some instance is deciding about automatic views.
func (l *Ledger) Active(now timerange.Instant) bool {
	return l.Budget > 0 && since(l.Reviewed, now) < 30*timerange.Minute
}

// Record writes down a decision that has been carried out, and what follows from it.
func (l *Ledger) Record(step Step) {
	l.Decisions = append(l.Decisions, step.Decision)
	member := l.Member(step.View)
	switch step.Action {
	case Create, Widen, Merge:
		l.Members = append(l.Members, step.member)
	case Keep:
		l.remove(member)
	case Drop:
		l.remove(member)
		if member != nil && !step.replaced {
			l.restAfterDrop(member, step.At)
		}
	case Forbid:
		l.remove(member)
		ban := Ban{Name: step.View, Table: step.Table}
		if member != nil {
			ban.Shapes = slices.Sorted(maps.Keys(member.Shapes))
		}
		l.Bans = append(l.Bans, ban)
	case Allow:
		l.Bans = slices.DeleteFunc(l.Bans, func(ban Ban) bool { return ban.Name == step.View })
	}
}

func (l *Ledger) remove(member *Member) {
	l.Members = slices.DeleteFunc(l.Members, func(m *Member) bool { return m == member })
}

// doubled is a first wait, doubled some times, and no longer than the longest.
func doubled(first timerange.Span, times int, longest timerange.Span) timerange.Span {
	return min(first<<min(times, 20), longest)
}

const longestRest = 32 * timerange.Day

// restAfterDrop is rule 4.
func (l *Ledger) restAfterDrop(member *Member, now timerange.Instant) {
	for key := range member.Shapes {
		drops := l.Rests[key].Drops
		l.setRest(key, Rest{Until: after(now, doubled(timerange.Day, drops, longestRest)), Drops: drops + 1, View: member.Name, Bytes: member.Bytes})
	}
}

func (l *Ledger) setRest(key Key, rest Rest) {
	if l.Rests == nil {
		l.Rests = map[Key]Rest{}
	}
	l.Rests[key] = rest
}

// forgetRests keeps the Ledger small.
func (l *Ledger) forgetRests(now timerange.Instant) {
	maps.DeleteFunc(l.Rests, func(_ Key, rest Rest) bool {
		over := since(rest.Until, now)
		return over > longestRest || over > timerange.Day && rest.Drops == 0
	})
}
