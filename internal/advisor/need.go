package advisor

import (
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/advisor/traffic"
	"decant/internal/aggregate"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

// need is what would answer a shape, or a block of one.
type need struct {
	shape   traffic.Shape
	designs []design // the smallest that would; any one is enough
	rows    float64  // in the time that its missed queries asked for
	saved   float64  // by the views chosen so far

	// regrouped says that its groups are to be joined and grouped again.
	regrouped bool
	// answered says that an existing view answers it, and why says that none could. Either leaves it no designs.
	answered bool
	why      error
}

func (p *profile) needOf(ctx context.Context, shape traffic.Shape, existing []*catalog.Entry) (*need, error) {
	request, program := p.specimen(shape)
	answers := func(view *catalog.Entry) bool { return p.answers(view, shape, request) }
	if program == nil || program.Query.Selection {
		return &need{shape: shape, why: errNotMerged}, nil
	}
	if slices.ContainsFunc(existing, answers) {
		return &need{shape: shape, answered: true}, nil
	}
	n := &need{shape: shape, rows: float64(shape.Missed) * p.rowsIn(shape.Span()), why: errNotMerged}
	for _, byColumns := range []bool{true, false} {
		d, fits := p.fit(request, shape.Span(), func(nulls bool) design { return p.draft(program, byColumns, nulls) })
		if fits && p.join != nil {
			d, fits = asRows(d)
			fits = fits && len(p.keysOf(d)) > 0 // a view of a join serves only if it has groups
		}
		if !fits || len(n.designs) > 0 && d.covers(n.designs[0]) {
			continue
		}
		n.why = errRefused
		runs, err := p.runs(ctx, d)
		if err != nil {
			return nil, err
		}
		if runs {
			n.designs = append(n.designs, d)
		}
	}
	if len(n.designs) == 0 {
		return n, nil
	}
	accepted, err := p.accepts(ctx, request)
	if !accepted {
		return &need{shape: shape, why: errRefused}, err
	}
	n.why = nil
	return n, nil
}

// answers reports whether an existing view answers a shape, or will once it has been built.
func (p *profile) answers(view *catalog.Entry, shape traffic.Shape, request rewrite.Request) bool {
	return view.Base == p.table.Name && view.HasStates() && worthReading(view) && !tooCoarse(view, shape) && p.rehearse(request, view.View) == ""
}

// tooCoarse reports whether a shape's ranges are too short to hold one of a view's grains, which a rehearsal's long
// range does not show. A range of two grains always holds one. A shorter one does only if it starts in the right place,
// as yesterday does and the last 24 hours do not, so there the shape's latest miss decides.
func tooCoarse(view *catalog.Entry, shape traffic.Shape) bool {
	if view.Time == nil || shape.Span() == 0 {
		return false
	}
	grains := float64(shape.Span()) / view.Time.Grain.Step(shape.Seen).Length()
	wasReady := view.LastPass != 0 && view.Created < shape.Seen
	return grains < 1 && shape.View == "" || grains < 2 && wasReady && slices.Contains(hidesNoGrain, shape.Reason)
}

// hidesNoGrain are the reasons that a query may get if its range holds no built grain of a view. Most are
// those of another view, which came closer.
var hidesNoGrain = []reason.Code{reason.GrainTooCoarse, reason.AggregateMissing, reason.ShapeMismatch, reason.NoValidBuckets, reason.NotWorthwhile}

func worthReading(view *catalog.Entry) bool {
	var rows, sourceRows int64
	for _, bucket := range view.Buckets {
		rows += bucket.Rows()
		sourceRows += bucket.SourceRows
	}
	return float64(rows) <= maxDensity*float64(sourceRows)
}

// A rehearsal asks the rewriter whether a view would answer a shape, with made-up buckets and no I/O.

// rehearsalRange is the time that a rehearsal's query asks for and its view holds.
func (p *profile) rehearsalRange() timerange.Range {
	today := timerange.Grain{Width: timerange.Day}.Floor(timerange.At(p.taken))
	return timerange.Range{Start: today - 400*timerange.Instant(timerange.Day), End: today}
}

// specimen reads a shape's specimen, with real times in place of the made-up ones. The
// program is nil if Decant cannot merge its answer.
func (p *profile) specimen(shape traffic.Shape) (rewrite.Request, *merge.Program) {
	script, err := sql.Parse(shape.Specimen)
	if err != nil || script.NotBasic != nil {
		return rewrite.Request{}, nil
	}
	parsed, isQuery := script.Statement.(*sql.Select)
	if !isQuery {
		return rewrite.Request{}, nil
	}
	request := rewrite.Request{
		Select: traffic.Refilter(parsed, p.overRehearsalRange), Database: p.table.Name.Database(), Now: p.taken,
		Options: rewrite.ReadOptions(nil, shape.Options, false),
	}
	now := timerange.At(p.taken)
	profile := quirk.ProfileOf(p.settings.Release, request.Options.MultiStage())
	bound, err := rel.Bind(request.Select, p.table, rel.Dialect{Profile: profile, IgnoresCase: p.settings.IgnoresCase, Now: &now})
	if err != nil {
		return request, nil
	}
	program, _ := merge.Compile(bound, aggregate.Mode{HLLSize: p.settings.HLLSize}) // nil with the error
	return request, program
}

// overRehearsalRange makes each comparison of a time ask for the rehearsalRange. One that asks for a part of
// the time, such as the hour of day, stays: it needs a grain of its own.
func (p *profile) overRehearsalRange(filter sql.Expr) sql.Expr {
	return sql.Replace(filter, func(e sql.Expr) sql.Expr {
		comparison, ok := e.(*sql.Operation)
		if !ok || !comparison.Op.Compares() || p.time == nil || sql.Find(e, aggregate.Is) != nil {
			return nil
		}
		columns := rel.Columns(e)
		if len(columns) != 1 || !strings.EqualFold(columns[0], p.time.Name) || slices.ContainsFunc(comparison.Args, p.cyclic) {
			return nil
		}
		return p.time.Filter(p.time.Name, timerange.Set{{Start: p.rehearsalRange().Start, End: timerange.Max}})
	})
}

func (p *profile) cyclic(e sql.Expr) bool {
	clock, ok := p.time.Clock(e, timeexpr.Dialect{Zone: p.settings.Zone})
	return ok && !clock.Distinct()
}

// draft lists what a query needs besides its time. With byColumns the keys are the columns
// that it reads, which serve more queries; otherwise its own expressions, which have fewer values.
func (p *profile) draft(program *merge.Program, byColumns, nulls bool) design {
	d := design{nulls: nulls}
	addColumns := func(e sql.Expr) {
		for _, name := range rel.Columns(e) {
			if p.time == nil || name != p.time.Name {
				d.keys = append(d.keys, sql.Col(name))
			}
		}
	}
	addKey := func(e sql.Expr) {
		if byColumns || p.time != nil && slices.Contains(rel.Columns(e), p.time.Name) {
			addColumns(e)
		} else {
			d.keys = append(d.keys, e)
		}
	}
	addColumns(program.Query.Filter)
	for _, key := range program.Query.Keys {
		addKey(key)
	}
	for _, m := range program.Measures {
		call := *m.WithoutSteps()
		state := m.States[0]
		// A key of few values gives a set or its counts for nothing. Otherwise they are stored.
		asKey := byColumns && state.Kind.Facts().ByValue && !state.MultiValue
		if byColumns || m.Steps != nil {
			addColumns(sql.Apply(sql.And, slices.Concat(m.Steps, []sql.Expr{m.Call.Filter})...))
			call.Filter = nil
		}
		if asKey {
			addKey(state.Arg)
			continue
		}
		stored, err := aggregate.Parse(&call, aggregate.Mode{Nulls: nulls, HLLSize: p.settings.HLLSize, Defining: true})
		if err == nil {
			d.measures = append(d.measures, stored)
		}
	}
	return d.union(d) // which drops repeats
}

// fewestGrains in a range keep its ragged edges, which the base table answers, small.
const fewestGrains = 6

// fit finds the null handling and the coarsest grain with which a draft answers a query.
func (p *profile) fit(request rewrite.Request, span timerange.Span, draft func(nulls bool) design) (design, bool) {
	own := request.Options.NullHandling(p.settings.NullHandling) // a view in this mode serves the query whatever nulls it meets
	for _, nulls := range []bool{own, !own} {
		d := draft(nulls)
		miss := reason.GrainTooCoarse
		for i := 0; i < len(grains) && miss == reason.GrainTooCoarse; i++ {
			if p.time != nil {
				d.grain = grains[i].span
			}
			if span == 0 || span >= fewestGrains*d.grain {
				miss = p.rehearseDesign(request, d)
			}
		}
		if miss != reason.NullHandling {
			return d, miss == ""
		}
	}
	return design{}, false
}

func (p *profile) rehearseDesign(request rewrite.Request, d design) reason.Code {
	target := p.target()
	compiled, err := define.Compile(context.Background(), p.statement(d, target.Name), target, define.Offline{TypeOf: roughType})
	if err != nil {
		return reason.UnsupportedQuery
	}
	return p.rehearse(request, compiled.View)
}

// roughType is enough for matching, which tells only conditions from values.
func roughType(key sql.Expr) pinot.DataType {
	if rel.Predicate(key) {
		return pinot.Boolean
	}
	return pinot.Long
}

// rehearse asks the rewriter why it would not answer a query from a view that was built,
// valid and small. It gives nothing if it would.
func (p *profile) rehearse(request rewrite.Request, view *catalog.View) reason.Code {
	built := *view
	// A view that is paused or quarantined still counts, since a second one like it would be no remedy.
	built.Policy = catalog.Policy{}
	built.Quarantined = 0
	bucket := &catalog.Bucket{Range: timerange.Always, Parts: []catalog.Part{{Name: "part", Rows: 1}}, SourceRows: 1000}
	if view.Time != nil {
		bucket.Range = view.Bucket.Widen(p.rehearsalRange()).Hull()
	}
	inventory := &freshness.Inventory{Table: p.table}
	table := &freshness.Table{Inventory: inventory, Settings: p.settings, Checked: request.Now, Views: []*freshness.Status{{
		Entry: &catalog.Entry{View: &built, Buckets: []*catalog.Bucket{bucket}}, Inventory: inventory, Compared: []freshness.Bucket{{Bucket: bucket}},
	}}}
	decision := rewrite.Decide(context.Background(), request, func(pinot.TableName) *freshness.Table { return table })
	if decision.Plan == nil {
		return decision.Miss.Code
	}
	return ""
}
