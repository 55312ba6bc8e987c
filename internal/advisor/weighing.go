package advisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/reason"
)

// weighing is the work on one piece of advice.
type weighing struct {
	*Advisor
	cluster  pinot.Cluster
	existing []*catalog.Entry
	advice   *Advice

	// failed has the tables that could not be studied, so that each is asked about once.
	failed map[pinot.TableName]error
	// whys says why each shape was given up on. It has nil for one that is served, if only in part.
	whys map[shapeID]error
	// regrouped has the specimens of the blocks whose groups are to be joined.
	regrouped map[string]bool
}

// shapeID is the same for a shape and for its blocks.
type shapeID struct{ text, options string }

func idOf(shape traffic.Shape) shapeID { return shapeID{shape.Text, shape.Options} }

// Unserved is a shape that no view is proposed for.
type Unserved struct {
	Shape   string `json:"shape"`
	Queries int64  `json:"queries"`
	Why     string `json:"why"`
}

func (u Unserved) String() string {
	return fmt.Sprintf("No view for %s: %s.", english.Plural(int(u.Queries), "query", "queries"), u.Why)
}

// maxUnserved bounds the list of such shapes.
const maxUnserved = 20

// These are the reasons for giving up on a shape.
var (
	errNotMerged = errors.New("it reads rows one by one, or computes what no view can merge")
	errRefused   = errors.New("the cluster refuses it, or the view that it needs")
	errTooLarge  = errors.New("the smallest view that answers it would not halve the table, or would add under 1% to the saving")
)

// settle notes what became of one try at a shape. The last reason stands, unless some try has served it.
func (w *weighing) settle(shape traffic.Shape, why error) {
	earlier, tried := w.whys[idOf(shape)]
	if !tried || earlier != nil {
		w.whys[idOf(shape)] = why
	}
}

func (w *weighing) unserved(shapes []traffic.Shape) []Unserved {
	list := []Unserved{}
	for _, shape := range shapes {
		why := w.whys[idOf(shape)]
		if why != nil {
			list = append(list, Unserved{shape.Text, shape.Missed, why.Error()})
		}
	}
	slices.SortStableFunc(list, func(a, b Unserved) int { return cmp.Compare(b.Queries, a.Queries) })
	return list[:min(len(list), maxUnserved)]
}

func (w *weighing) skip(table pinot.TableName, why error) {
	w.advice.Skipped = append(w.advice.Skipped, Skipped{table, why.Error(), errors.Is(why, pinot.ErrNoTable)})
}

// profileOf gives nil for a table that has to be skipped.
func (w *weighing) profileOf(ctx context.Context, table pinot.TableName) *profile {
	p, known := w.profiles.Get(table.Fold())
	if known && w.now().Sub(p.taken) <= remembered {
		return p
	}
	if w.failed[table.Fold()] != nil {
		return nil
	}
	p, err := takeProfile(ctx, w.client, w.cluster, table, w.now())
	if err != nil {
		w.failed[table.Fold()] = err
		w.skip(table, err)
		return nil
	}
	w.profiles.Add(table.Fold(), p)
	return p
}

// studyTables finds the needs of shapes that read one table each.
func (w *weighing) studyTables(ctx context.Context, shapes []traffic.Shape) (searches []*search) {
	for _, missed := range byTable(shapes) {
		p := w.profileOf(ctx, missed.table)
		if p != nil {
			searches = append(searches, w.study(ctx, p, missed.shapes))
		}
	}
	return searches
}

// study finds the needs of some shapes. It finds none if Pinot fails to answer.
func (w *weighing) study(ctx context.Context, p *profile, shapes []traffic.Shape) *search {
	s := &search{profile: p, samplesLeft: maxSamples}
	for _, shape := range shapes {
		n, err := p.needOf(ctx, shape, w.existing)
		if err != nil {
			w.skip(p.name(), err)
			return &search{profile: p}
		}
		n.regrouped = w.regrouped[shape.Specimen]
		if n.regrouped && shape.Reason == reason.NotWorthwhile {
			n.answered = false // the view that answers it has too many groups to join
		}
		s.needs = append(s.needs, n)
	}
	return s
}

// studyAll studies each profile with its shapes, for as many as there may be tables.
func (w *weighing) studyAll(ctx context.Context, profiles []*profile, shapes map[*profile][]traffic.Shape) (searches []*search) {
	for _, p := range profiles[:min(len(profiles), maxTables)] {
		searches = append(searches, w.study(ctx, p, shapes[p]))
	}
	return searches
}

// propose chooses views for some searches, and adds them to the advice.
func (w *weighing) propose(ctx context.Context, searches []*search) {
	choose(ctx, searches)
	for _, s := range searches {
		for _, proposal := range s.proposals(ctx, w.takenNames()) {
			same := func(view *catalog.Entry) bool { return view.Query == proposal.query }
			if !slices.ContainsFunc(w.existing, same) {
				w.advice.Proposals = append(w.advice.Proposals, proposal)
			}
		}
		for _, n := range s.needs {
			w.settle(n.shape, n.outcome())
		}
		if s.failure != nil {
			w.advice.Skipped = append(w.advice.Skipped, Skipped{Table: s.profile.name(), Why: "a sample failed, so there may be more to propose: " + s.failure.Error()})
		}
	}
}

// takenNames are those of the views that exist or have been proposed.
func (w *weighing) takenNames() (names []pinot.TableName) {
	for _, view := range w.existing {
		names = append(names, view.Name)
	}
	for _, proposal := range w.advice.Proposals {
		names = append(names, proposal.Name)
	}
	return names
}

// outcome says why no view serves a need, or gives nil.
func (n *need) outcome() error {
	if n.saved > 0 || n.answered {
		return nil
	}
	return cmp.Or(n.why, errTooLarge)
}
