package rewrite

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/rel/cut"
	"decant/internal/rel/joins"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// planStates has the matcher for one table plan a request from some of the summary's buckets. The plan
// that it gives reads nothing else, and lacks the rows of the time that is given with it.
func (s *Summary) planStates(ctx context.Context, request Request, buckets []*catalog.Bucket) (*plan.Plan, timerange.Set, error) {
	view := s.Entry.View
	q := &prepared{Request: request}
	forced := q.forced(view.Name)
	if request.Options.ForcesView() && !forced {
		return nil, nil, reason.NotChosen.Errorf("the query asks for view %s", request.Options.values[optionView])
	}
	if request.Options.NullHandling(s.settings.NullHandling) {
		return nil, nil, reason.NullHandling.Errorf("view %s stores rows, and so serves only queries without null handling", view.Name)
	}
	if len(buckets) == 0 {
		return nil, nil, reason.NoValidBuckets.Errorf("view %s has no valid bucket", view.Name)
	}
	inventory := s.inventory()
	status := &freshness.Status{Entry: &catalog.Entry{View: view, Buckets: buckets}, Inventory: inventory}
	var stored int64
	for _, bucket := range buckets {
		status.Compared = append(status.Compared, freshness.Bucket{Bucket: bucket})
		stored += bucket.Rows()
	}

	// The buckets do not say how many rows they were built from, so their worth is judged below.
	request.Options = request.Options.with(optionView, string(view.Name))
	table := &freshness.Table{Inventory: inventory, Settings: s.settings, Checked: s.Checked, Views: []*freshness.Status{status}}
	decision := Decide(ctx, request, func(pinot.TableName) *freshness.Table { return table })
	p := decision.Plan
	if p == nil {
		return nil, nil, decision.Miss
	}
	if 2*stored > inventory.Rows && !forced {
		return nil, nil, reason.NotWorthwhile.Errorf("view %s has over half as many rows as its largest table", view.Name)
	}
	scan := p.Views()[0]
	if err := s.checkReads(scan); err != nil {
		return nil, nil, err
	}
	p.Root.Input.Sources = []plan.Source{scan}
	p.Need.Scope = freshness.Everything
	p.Checked = s.Checked
	return p, s.settlePieces(p, request.Constants), nil
}

// inventory stands for all of the summary's tables. It lists no segments.
func (s *Summary) inventory() *freshness.Inventory {
	inventory := &freshness.Inventory{Table: s.table}
	for _, input := range s.inventories {
		inventory.Shape += input.Shape
		inventory.Rows = max(inventory.Rows, input.Rows)
		if input.Edit == pinot.EditPending {
			inventory.Edit = input.Edit
		}
	}
	return inventory
}

// settlePieces leaves a plan the pieces that the view gives or that have rows, and gives the time of the latter.
func (s *Summary) settlePieces(p *plan.Plan, constants timeexpr.Constants) (lacking timerange.Set) {
	var covered timerange.Set
	for _, piece := range p.Pieces {
		if piece.View != "" {
			covered = covered.Append(piece.Range)
		}
	}
	// No newer segments are read beside the view, since one makes its bucket stale.
	p.Pieces = nil
	for _, r := range covered {
		p.Pieces = append(p.Pieces, plan.Piece{Range: r, View: s.Entry.Name})
	}
	time := s.Entry.Time
	if time == nil {
		return nil
	}
	program := p.Program()
	asked := time.Column.Bounds(program.Query.Filter, timeexpr.Dialect{Profile: program.Mode.Profile, Zone: s.settings.Zone, Constants: constants})
	occupied := slices.Clone(s.status.Occupied)
	if s.join == nil {
		occupied = timerange.Set{s.Entry.Buckets[0].Range}
	}
	for i := range s.status.Compared {
		// A bucket that seems to have lost all its segments may be in the middle of a swap.
		if s.status.Compared[i].State() == freshness.Stale {
			occupied = append(occupied, s.status.Compared[i].Range)
		}
	}
	asked = asked.Intersect(timerange.NewSet(occupied...))
	for _, gap := range covered.Complement() {
		for r := range asked.Inside(gap) {
			p.Pieces = append(p.Pieces, plan.Piece{Range: r})
			lacking = lacking.Union(timerange.Set{gap}) // the query's own filter trims it exactly
		}
	}
	slices.SortFunc(p.Pieces, func(a, b plan.Piece) int { return cmp.Compare(a.Range.Start, b.Range.Start) })
	return lacking
}

// checkReads refuses what the matcher takes for granted of a view that stores states.
func (s *Summary) checkReads(scan *plan.ViewScan) error {
	name := s.Entry.Name
	program := scan.Program
	for _, measure := range program.Measures {
		for _, state := range measure.States {
			i, _ := program.StateIndex(state)
			fromKeys := !scan.Source.Reads[i].Rollup
			needsCount := state.Kind == aggregate.Rows || fromKeys && !state.Kind.Facts().IgnoresRepeats
			switch {
			case needsCount && !s.counts:
				return reason.AggregateMissing.Errorf("view %s has no COUNT(*), which %v needs", name, measure.Call)
			case !finishesAsItIs(state.Kind) && state.Kind != aggregate.Values,
				s.join != nil && state.Filter != nil && state.Kind != aggregate.Rows,
				s.join != nil && state.Kind == aggregate.Sum && cut.Chooses(state.Arg) && !cut.CountsRows(state.Arg),
				s.join != nil && fromKeys && sql.Find(state.Arg, calculates) != nil:
				return reason.AggregateMissing.Errorf("view %s stores nothing that gives %v", name, measure.Call)
			}
		}
	}
	return nil
}

// checkNullTests refuses a test for the nulls that a table records, since a summary has only their defaults.
func (s *Summary) checkNullTests(query *sql.Select, allowed func(term sql.Expr) bool) (err error) {
	if !on(s.inventory()).keepsNulls() {
		return nil
	}
	tested := *query
	tested.Where = sql.Apply(sql.And, slices.DeleteFunc(slices.Clone(sql.Terms(sql.And, query.Where)), allowed)...)
	sql.Walk(&tested, sql.Visitor{Expr: func(e sql.Expr) {
		if testsNull(e) {
			err = reason.NullHandling.Errorf("view %s does not keep the nulls that %v looks for", s.Entry.Name, e)
		}
	}})
	return err
}

// planStacked plans a query of the base table. The view below serves any edge better than the table does, so there must be none.
func (s *Summary) planStacked(ctx context.Context, request Request) (*plan.Plan, error) {
	if err := s.checkNullTests(request.Select, func(sql.Expr) bool { return false }); err != nil {
		return nil, err
	}
	p, lacking, err := s.planStates(ctx, request, s.Entry.Buckets)
	if err != nil {
		return nil, err
	}
	if len(lacking) > 0 {
		return nil, reason.GrainTooCoarse.Errorf("view %s has a grain of %v, and the query's range has ragged edges", s.Entry.Name, s.Entry.Time.Grain)
	}
	p.Inventory = s.inventories[0]
	return p, nil
}

// planJoin plans a block that reads some of the tables of the summary's join.
func (s *Summary) planJoin(ctx context.Context, request Request, block cut.Block, query *joins.Join) (*plan.Plan, error) {
	lossless := func(link joins.Link) func(*catalog.Bucket) bool {
		name := link.String()
		return func(bucket *catalog.Bucket) bool { return slices.Contains(bucket.Lossless, name) }
	}
	match, err := s.join.Match(query, func(link joins.Link) bool { return slices.ContainsFunc(s.status.Buckets, lossless(link)) })
	if err != nil {
		return nil, reason.JoinNotRewritten.Errorf("view %s has another join: %v", s.Entry.Name, err)
	}
	buckets := s.Entry.Buckets
	for _, link := range match.Dropped {
		holds := lossless(link)
		buckets = slices.DeleteFunc(slices.Clone(buckets), func(bucket *catalog.Bucket) bool { return !holds(bucket) })
	}
	if err := s.checkJoined(query, match.Query); err != nil {
		return nil, err
	}
	flat := Request{Select: s.led(match.Query), Options: request.Options, Now: request.Now, Constants: request.Constants}
	p, lacking, err := s.planStates(ctx, flat, buckets)
	if err != nil {
		return nil, err
	}
	if len(query.Members) == 1 && dependsOnStage(p) {
		return nil, reason.UnsupportedFunction.Errorf("view %s cut the arithmetic in its aggregates to its type, as Pinot does only in a join", s.Entry.Name)
	}
	if err := s.readPadded(p.Views()[0], match.Narrowed); err != nil {
		return nil, err
	}
	p.Joined = s.Tables
	p.Table, _ = pinot.ResolveName(block.Query.Relations()[0].Table, request.Database) // Flatten has found it
	followers := query.Followers(s.leaders)
	unflatten := func(e sql.Expr) sql.Expr { return query.Unflatten(joins.Rename(e, followers)) }
	s.probeJoin(p, block, unflatten)
	if len(lacking) > 0 {
		p.Root.Input.Sources = append(p.Root.Input.Sources, s.scanJoin(p, lacking, block.Query, unflatten))
	}
	return p, nil
}

// checkJoined refuses the uses of nulls that a summary cannot answer. A table that an outer join pads may
// be grouped by and sorted on as it is, and compared with values or tested with IS NULL in WHERE.
func (s *Summary) checkJoined(query *joins.Join, flat *sql.Select) error {
	isPadded := func(e sql.Expr) bool { _, plain := e.(*sql.Column); return plain && query.Padded(e) }
	findsPadding := func(term sql.Expr) bool { return operatorOf(term) == sql.IsNull && isPadded(sql.Children(term)[0]) }
	plainTest := func(term sql.Expr) bool {
		operands := sql.Children(term)
		isLiteral := func(e sql.Expr) bool { literal, ok := e.(*sql.Literal); return ok && literal.Kind != sql.NullLiteral }
		compares := operatorOf(term).Compares() && !negates(term) && !testsNull(term) && isPadded(operands[0])
		return findsPadding(term) || compares && !slices.ContainsFunc(operands[1:], func(e sql.Expr) bool { return !isLiteral(e) })
	}
	rest := *flat
	rest.Where = sql.Apply(sql.And, slices.DeleteFunc(slices.Clone(sql.Terms(sql.And, flat.Where)), plainTest)...)
	rest.Where = sql.Apply(sql.And, rest.Where, rest.Having)
	rest.Having = nil
	var misused sql.Expr
	rest.MapClauses(func(e sql.Expr) sql.Expr {
		if query.Padded(e) && (e == rest.Where || !isPadded(e)) {
			misused = e
		}
		return e
	})
	if misused != nil {
		return reason.NullHandling.Errorf("%v computes with the nulls of an outer join", misused)
	}
	return s.checkNullTests(flat, findsPadding)
}

// readPadded has the scan of a view with outer joins read their nulls, which memory would take for defaults. It leaves
// out the rows in which some tables are padded: a matched row has no null, since null handling was off.
func (s *Summary) readPadded(scan *plan.ViewScan, narrowed []pinot.TableName) error {
	if !s.Pads() {
		return nil
	}
	view := *scan.View
	view.Policy.RewriteDisabled = true // which keeps memory from trying
	scan.View = &view
	scan.Options = scan.Options.With(pinot.OptionNullHandling, "true")
	for _, table := range narrowed {
		i := slices.IndexFunc(view.Keys, func(key catalog.Key) bool {
			column, plain := key.Expr.Expr.(*sql.Column)
			return plain && strings.HasPrefix(column.Name.Text, joins.FlatColumn(table, ""))
		})
		if i < 0 {
			return reason.ColumnMissing.Errorf("view %s has no column of %s to tell the rows that its outer join pads", view.Name, table)
		}
		scan.Source.Where = sql.Apply(sql.And, scan.Source.Where, sql.Apply(sql.IsNotNull, sql.Col(view.Keys[i].Column)))
	}
	return nil
}

// probeJoin has the plan ask for the names and types of the join itself. With LIMIT 0 Pinot only plans
// it. That does not show what a total of no rows is, so such a query is forwarded.
func (s *Summary) probeJoin(p *plan.Plan, block cut.Block, unflatten func(sql.Expr) sql.Expr) {
	probe := func(query sql.Select) plan.Probe {
		query.Where = nil
		return plan.Probe{Query: pinot.Query{Table: p.Table, SQL: unrun(&query), Options: p.Root.Names.Options}}
	}
	program := p.Program()
	p.Root.Names = probe(*block.Written)
	p.Root.Dry = nil
	p.Root.DryWhenEmpty = false
	if p.Root.Types.SQL != "" {
		types := &sql.Select{GroupBy: program.Query.Keys}
		for i, e := range program.Typed[len(program.Query.Outputs):] {
			types.Items = append(types.Items, merge.Aliased(e, i))
		}
		types = types.MapClauses(unflatten)
		types.From = block.Query.From
		p.Root.Types = probe(*types)
	}
	guarded := func(guard plan.ResultGuard) bool { return guard.Condition == plan.SomeRowMatches.Condition }
	if len(program.Query.Keys) == 0 && !slices.ContainsFunc(p.Root.Guards, guarded) {
		p.Root.Guards = append(p.Root.Guards, plan.SomeRowMatches)
	}
}

// scanJoin has Pinot run the query's own join for the time that the view lacks. No table may change
// meanwhile, or the answer would have one version of a dimension in the view's rows and another in these.
func (s *Summary) scanJoin(p *plan.Plan, lacking timerange.Set, written *sql.Select, unflatten func(sql.Expr) sql.Expr) *plan.TableScan {
	program := p.Program()
	source := program.FromRows(p.Table, s.Entry.TimeFilter(lacking), true)
	scan := &plan.TableScan{Table: p.Table, Legs: program.Legs(source, min(p.MaxGroups, s.settings.MaxLimit-1)), Options: p.BaseOptions, Zone: s.settings.Zone}
	for _, leg := range scan.Legs {
		leg.Select = leg.Select.MapClauses(unflatten)
		leg.Select.From = written.From
		leg.Select.Where = sql.Apply(sql.And, written.Where, leg.Select.Where)
	}
	for _, inventory := range s.inventories {
		scan.Guards = append(scan.Guards, &plan.Unchanged{Inventory: inventory, Scope: freshness.Everything})
	}
	return scan
}
