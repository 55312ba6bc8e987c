package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/rel/cut"
	"decant/internal/rel/joins"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// maxOffers bounds the blocks of one query that are matched, and so its plans too.
const maxOffers = 64

// A row that is written into a query costs Pinot as much as scanning or joining this many of a table's.
const (
	scannedPerRow = 100
	joinedPerRow  = 20
)

// blocks is the planning of one query of any form.
type blocks struct {
	views   *Views
	request Request
	schemas joins.Schemas

	// listsSubquery says that the query looks for values among the rows of one, as with IN or EXISTS.
	listsSubquery bool

	offers int
	taken  []*plan.Block
	texts  []string // of the taken blocks
	// misses has the reason of each SELECT that came closest, by its place. It is nil once a block of it is taken.
	misses   map[int]*reason.Miss
	verdicts []Verdict
	unfolded *Unfolded
}

// DecideBlocks plans a query of any form for the multi-stage engine. Views answer the blocks that they
// can, and Pinot runs the rest. With weighed set, a block must have far fewer rows than its tables.
func (v *Views) DecideBlocks(ctx context.Context, request Request, weighed bool) *Decision {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Options.Timeout()/2, mostPlanningTime))
	defer cancel()
	traits := sql.TraitsOf(request.Select)
	inventories, settings := v.known(traits.Tables, request.Database)
	query, err := pinned(request, traits, settings)
	if err != nil {
		return &Decision{Miss: reason.Of(err, reason.UnsupportedQuery), Verdicts: v.Unusable}
	}

	b := &blocks{views: v, request: request, schemas: schemasOf(inventories, request.Database), misses: map[int]*reason.Miss{}}
	sql.Walk(query, sql.Visitor{Expr: func(e sql.Expr) {
		_, list := e.(*sql.List)
		isSubquery := func(e sql.Expr) bool { _, ok := e.(*sql.Subquery); return ok }
		if list || operatorOf(e) == sql.In || operatorOf(e) == sql.NotIn {
			b.listsSubquery = b.listsSubquery || slices.ContainsFunc(sql.Children(e), isSubquery)
		}
	}})
	cutter := &cut.Cutter{
		Schemas: b.schemas, Nulls: request.Options.NullHandling(settings.NullHandling), Refused: b.miss,
		Take: func(block cut.Block) (sql.TableName, bool) { return b.take(ctx, block, weighed) },
	}
	for _, summary := range v.Summaries {
		if summary.Joins() {
			cutter.Joined = append(cutter.Joined, summary.Tables)
		}
	}
	rest, err := cutter.Cut(query)
	if err != nil {
		return Refuse(err)
	}
	return b.decision(rest, traits)
}

// known gives the tables whose columns are known, and the brokers' settings as one of them showed them.
func (v *Views) known(mentions []*sql.Source, database string) (inventories []*freshness.Inventory, settings *pinot.Settings) {
	for _, summary := range v.Summaries {
		inventories = append(inventories, summary.inventories...)
		settings = summary.settings
	}
	for _, mention := range mentions {
		name, _ := pinot.ResolveName(mention.Table, database) // a contradiction names no table
		base, _ := name.SplitType()
		table := v.Table(base)
		if table != nil && table.Inventory != nil && table.Inventory.Table != nil && table.Settings != nil {
			inventories = append(inventories, table.Inventory)
			settings = table.Settings
		}
	}
	return inventories, settings
}

// pinned checks a query as a whole, and gives it with the request's time in the place of each now().
func pinned(request Request, traits *sql.Traits, settings *pinot.Settings) (*sql.Select, error) {
	reserved := func(mention *sql.Source) bool { return strings.HasPrefix(mention.Table.Name.Text, blockPrefix) }
	switch {
	case request.Options.problem != nil:
		return nil, request.Options.problem
	case settings == nil:
		return nil, reason.FreshnessUnknown.Errorf("the query's tables have not been checked yet")
	case settings.Release.Has(quirk.RunsOnlySimpleJoins):
		return nil, reason.UnsupportedQuery.Errorf("the multi-stage engine of Pinot %v is too limited", settings.Release)
	case !settings.IgnoresCase:
		return nil, reason.TableSettings.Errorf("the brokers tell names apart by their letter case")
	case traits.ReadsByFunction() || slices.ContainsFunc(traits.Tables, reserved):
		return nil, reason.UnsupportedQuery.Errorf("the query reads a table through a function, or one whose name starts with %s", blockPrefix)
	}
	query := rel.AtInstant(request.Select, timerange.At(request.Now), quirk.ProfileOf(settings.Release, true))
	// A LIMIT with no ORDER BY may keep any rows, and Decant's are as good as Pinot's.
	unlimited := sql.Walk(query, sql.Visitor{})
	sql.Walk(unlimited, sql.Visitor{Query: func(s *sql.Select) { s.OrderBy = append(s.OrderBy, sql.OrderItem{Expr: sql.Int(1)}) }})
	unsteady := sql.TraitsOf(unlimited).Unsteady
	if unsteady != "" {
		return nil, reason.UnsupportedFunction.Errorf("%s gives another result each time; now() and ago() are served outside ON, QUALIFY and named windows", unsteady)
	}
	return query, nil
}

// blockPrefix starts the names by which the rest of a query reads its blocks.
const blockPrefix = catalog.HiddenPrefix + "block"

// take plans a block. A block that the query has several times is planned and run once.
func (b *blocks) take(ctx context.Context, block cut.Block, weighed bool) (sql.TableName, bool) {
	b.offers++
	if b.offers > maxOffers {
		b.miss(block.Place, reason.UnsupportedQuery.Errorf("the query has over %d blocks to match", maxOffers))
		return sql.TableName{}, false
	}
	decision := b.decide(ctx, block)
	b.verdicts = append(b.verdicts, decision.Verdicts...)
	if decision.Plan == nil {
		b.unfolded = b.unfolded.with(decision.Unfolded)
		b.miss(block.Place, decision.Miss)
		return sql.TableName{}, false
	}
	if err := b.checkMoved(ctx, block, decision.Plan); err != nil {
		b.miss(block.Place, err)
		return sql.TableName{}, false
	}
	b.misses[block.Place] = nil

	text := block.Written.String()
	i := slices.Index(b.texts, text)
	if i < 0 {
		i = len(b.taken)
		b.texts = append(b.texts, text)
		b.taken = append(b.taken, b.block(block, decision.Plan, weighed))
	}
	return sql.TableName{Name: sql.Name(b.taken[i].Name)}, true
}

func (b *blocks) block(block cut.Block, p *plan.Plan, weighed bool) *plan.Block {
	taken := &plan.Block{Name: fmt.Sprint(blockPrefix, block.Place), Plan: p, Packs: p.Program().Mode.Profile.Has(quirk.UnnestsArrays)}
	switch {
	case !weighed || p.Joined != nil: // a view of a join may not say how many rows it stands for
	case block.Regrouped:
		taken.Spares = joinedPerRow
	default:
		taken.Spares = scannedPerRow
	}
	return taken
}

// noJoinView is the reason of a join until some view gives a better one.
var noJoinView = &reason.Miss{Code: reason.JoinNotRewritten, Detail: "no view has the join"}

// decide tries the views of a block's one table first, and then those of joins.
func (b *blocks) decide(ctx context.Context, block cut.Block) *Decision {
	request := b.request
	request.Select = block.Query
	decision := &Decision{Miss: noJoinView}
	if block.Query.From.Join == nil {
		decision = b.views.Decide(ctx, request)
		if decision.Plan != nil || decision.Miss.Code == reason.MetadataQuery || !block.Query.From.IsTable() {
			return decision
		}
	}
	query, err := joins.Flatten(block.Query, b.schemas)
	if err != nil {
		decision.Miss = closer(decision.Miss, reason.Of(err, reason.UnsupportedQuery))
		return decision
	}
	for _, summary := range b.views.Summaries {
		if summary.Joins() {
			p, err := summary.planJoin(ctx, request, block, query)
			decision.consider(summary.Entry.Name, p, err)
		}
	}
	return decision
}

// on gives the matcher's view of a table, for questions that need no query.
func on(inventory *freshness.Inventory) *prepared {
	return &prepared{table: &freshness.Table{Inventory: inventory}}
}

func (b *blocks) miss(place int, why error) {
	b.misses[place] = closer(b.misses[place], reason.Of(why, reason.UnsupportedQuery))
}

// decision puts the taken blocks and the rest together.
func (b *blocks) decision(rest *cut.Rest, traits *sql.Traits) *Decision {
	d := &Decision{Unfolded: b.unfolded}
	for _, place := range slices.Sorted(maps.Keys(b.misses)) {
		miss := b.misses[place]
		if miss == nil {
			continue
		}
		named := &reason.Miss{Code: miss.Code, Detail: fmt.Sprintf("block %d: %s", place, miss.Detail)}
		d.Unserved = append(d.Unserved, named)
		d.Miss = closer(d.Miss, named)
	}
	if len(b.taken) > 0 {
		d.Miss = nil
		d.Plan = b.plan(rest, traits)
	} else if d.Miss == nil {
		d.Miss = &reason.Miss{Code: reason.ShapeMismatch, Detail: "no block of the query groups the rows of a table"}
	}
	d.settleBlocks(slices.Concat(b.views.Unusable, b.verdicts))
	return d
}

func (b *blocks) plan(rest *cut.Rest, traits *sql.Traits) *plan.Plan {
	first := b.taken[0]
	if rest.Query.String() == "SELECT * FROM "+first.Name && !hasIdleWith(b.request.Select) {
		return first.Plan
	}
	p := *first.Plan
	p.Pieces = nil
	p.Outer = &plan.Outer{
		Rest: rest.Query, Blocks: b.taken, Options: b.request.Options.forBase(),
		Original: unrun(b.request.Select), Explain: "EXPLAIN PLAN FOR " + b.request.Select.String(),
		Tables: b.tables(traits), Unserved: b.tables(sql.TraitsOf(rest.Query)),
	}
	for _, subquery := range rest.Subqueries {
		p.Outer.Subqueries = append(p.Outer.Subqueries, unrun(subquery))
	}
	for _, block := range b.taken {
		p.Pieces = append(p.Pieces, block.Plan.Pieces...)
	}
	return &p
}

// hasIdleWith reports whether a query may define a common table that it never reads. Pinot checks that too.
func hasIdleWith(query *sql.Select) bool {
	var defined []string
	read := map[string]bool{}
	sql.Walk(query, sql.Visitor{
		Query: func(s *sql.Select) {
			for _, table := range s.With {
				defined = append(defined, table.Name.Text)
			}
		},
		Table: func(mention *sql.Source, scope sql.Scope) *sql.Source {
			if scope.Hides(mention.Table) {
				read[strings.ToLower(mention.Table.Name.Text)] = true
			}
			return nil
		},
	})
	return len(read) < len(defined)
}

// unrun is a query that Pinot plans and does not run.
func unrun(query *sql.Select) string {
	none := *query
	none.Limit = new(0)
	none.Offset = 0
	return none.String()
}

// tables names each of a query's tables once.
func (b *blocks) tables(traits *sql.Traits) (names []pinot.TableName) {
	for _, mention := range traits.Tables {
		name, _ := pinot.ResolveName(mention.Table, b.request.Database) // Pinot refuses a contradiction
		if !strings.HasPrefix(mention.Table.Name.Text, blockPrefix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
