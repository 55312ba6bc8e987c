// Package advisor proposes the few views that would save the most, from the shapes of
// the queries that no view answered.
//
//  1. Each shape gives a need: the smallest views that the rewriter would answer it from.
//  2. Needs are merged into one view for as long as that saves more rows. Pinot is asked
//     how many groups a sample of the table has for each view that is worth weighing.
//  3. The view that saves the most is taken, and the rest are weighed again by what
//     they would add.
//
// A query with joins, windows or subqueries has a need for each of its blocks. What no plain view of one
// table serves goes through the steps again: with a view of its join, or with one that has its steady filter.
package advisor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"decant/catalog"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
)

// These bound the advice, and the work that it puts on the cluster.
const (
	maxTables         = 10
	maxShapesPerTable = 200
	// remembered is how long what Pinot said about a table is used.
	remembered = 10 * time.Minute
)

// Advisor gives advice about one cluster. It is safe for concurrent use.
type Advisor struct {
	client   *pinot.Client
	now      func() time.Time
	turn     chan struct{} // held by the one caller who may ask Pinot
	profiles *simplelru.LRU[pinot.TableName, *profile]
}

// New makes an Advisor.
func New(client *pinot.Client, now func() time.Time) *Advisor {
	profiles, _ := simplelru.NewLRU[pinot.TableName, *profile](4*maxTables, nil) // fails only on a bad size
	return &Advisor{client: client, now: now, turn: make(chan struct{}, 1), profiles: profiles}
}

// Advice is what to change. Its lists are never nil.
type Advice struct {
	Proposals []Proposal `json:"proposals"` // the one that saves the most first
	Unused    []Unused   `json:"unused"`
	Skipped   []Skipped  `json:"skipped"`
	Unserved  []Unserved `json:"unserved"` // those that missed most often first
}

// Proposal is a view to create. Its counts of rows and bytes are estimates.
type Proposal struct {
	Name      pinot.TableName `json:"name"`
	Table     pinot.TableName `json:"table"`
	Statement string          `json:"statement"`
	Rows      int64           `json:"rows"`
	TableRows int64           `json:"tableRows"`
	// Bytes and TableBytes are of one replica. TableBytes is 0 if the servers did not say.
	Bytes      int64 `json:"bytes"`
	TableBytes int64 `json:"tableBytes"`

	Shapes  []string `json:"shapes"`
	Queries int64    `json:"queries"`
	// RowsAsked are the table's rows in the time that those queries asked for, and
	// RowsSaved how many fewer they would have had before them.
	RowsAsked int64 `json:"rowsAsked"`
	RowsSaved int64 `json:"rowsSaved"`

	query string
}

// Skipped is a table that could not be studied, or not to the end.
type Skipped struct {
	Table   pinot.TableName `json:"table"`
	Why     string          `json:"why"`
	missing bool
}

// Advise proposes views for the shapes that none of the existing views would answer.
func (a *Advisor) Advise(ctx context.Context, shapes []traffic.Shape, existing []*catalog.Entry) (advice *Advice, err error) {
	err = a.inTurn(ctx, existing, func(w *weighing) {
		blocks, joined := w.takeApart(ctx, shapes)
		plain := w.studyTables(ctx, blocks)
		w.propose(ctx, plain)
		w.propose(ctx, slices.Concat(w.studyJoins(ctx, joined, plain), w.studyFilters(ctx, plain)))
		advice = w.advice
		slices.SortStableFunc(advice.Proposals, func(a, b Proposal) int { return cmp.Compare(b.RowsSaved, a.RowsSaved) })
		advice.Unserved = w.unserved(shapes)
	})
	return advice, err
}

// inTurn gives work a new weighing, once no other is under way.
func (a *Advisor) inTurn(ctx context.Context, existing []*catalog.Entry, work func(*weighing)) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	cluster, err := a.client.Cluster(ctx)
	if err != nil {
		return err
	}
	work(&weighing{
		Advisor: a, cluster: cluster, existing: existing, advice: &Advice{Proposals: []Proposal{}, Unused: []Unused{}, Skipped: []Skipped{}},
		failed: map[pinot.TableName]error{}, whys: map[shapeID]error{}, regrouped: map[string]bool{},
	})
	return ctx.Err()
}

// misses are the shapes that missed on one table.
type misses struct {
	table  pinot.TableName
	shapes []traffic.Shape
	count  int64
}

// needless reports whether no view could answer a shape, or one usually does. That may
// be a view with a filter, which a shape without its values would not match.
func needless(s traffic.Shape) bool { return s.Specimen == "" || s.View != "" && 2*s.Missed < s.Count }

// byTable keeps the tables, and the shapes of each, that missed most often.
func byTable(shapes []traffic.Shape) []*misses {
	shapes = slices.DeleteFunc(slices.Clone(shapes), needless)
	slices.SortFunc(shapes, func(a, b traffic.Shape) int {
		return cmp.Or(cmp.Compare(b.Missed, a.Missed), cmp.Compare(a.Text, b.Text))
	})
	var tables []*misses
	for _, shape := range shapes {
		table, _ := shape.Tables[0].SplitType()
		i := slices.IndexFunc(tables, func(m *misses) bool { return m.table.Fold() == table.Fold() })
		if i < 0 {
			i = len(tables)
			tables = append(tables, &misses{table: table})
		}
		missed := tables[i]
		if len(missed.shapes) < maxShapesPerTable {
			missed.shapes = append(missed.shapes, shape)
			missed.count += shape.Missed
		}
	}
	slices.SortStableFunc(tables, func(a, b *misses) int { return cmp.Compare(b.count, a.count) })
	return tables[:min(len(tables), maxTables)]
}
