package plan

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Outer has Pinot's multi-stage engine run what is left of a query, with the rows of its blocks written into it.
type Outer struct {
	leaf
	// Rest reads each of the Blocks by its name.
	Rest   *sql.Select
	Blocks []*Block
	// Original is the whole query with LIMIT 0. Pinot must accept it, and give it the columns that Rest has.
	Original string
	// Explain has Pinot plan the whole query as it is. With LIMIT 0 the planner skips steps that can fail.
	Explain string
	// Subqueries are those in the Rest's expressions, as they were and with LIMIT 0. Pinot must accept each by
	// itself, since it answers a correlated one wrongly in a query that has VALUES.
	Subqueries []string
	Options    pinot.Options
	// Tables are all that the query reads, and Unserved those that Rest still does.
	Tables, Unserved []pinot.TableName
}

// Block is a part of a query that a plan of its own answers.
type Block struct {
	Name string
	Plan *Plan
	// Spares is how many of its tables' rows each of its own must stand for, if it has more than a few.
	// Otherwise Pinot would take longer to read them than the tables. It is zero if that does not count.
	Spares int64
	// Packs says that the engine can read many rows from one text.
	Packs bool
}

// A block may have this many rows. Pinot's planner takes about a tenth of a millisecond for each row of
// a VALUES, and a seventh of that for a packed one.
const (
	fewRows    = 64
	mostValues = 5_000
	mostPacked = 50_000
)

// Describe gives the rest of the query.
func (o *Outer) Describe() []Step {
	steps := []Step{
		{Kind: "outer", Detail: "Pinot runs the rest of the query, with each block's rows in the place of its name"},
		{Kind: "query", Detail: o.Rest.String()},
		guard("query", "Pinot accepts the original, and gives it the same columns"),
	}
	if len(o.Subqueries) > 0 {
		steps = append(steps, guard("query", "no subquery reads a column of the query around it"))
	}
	return steps
}

// steps lists each block's own steps under its name.
func (o *Outer) steps(measures map[Node]Measure) []Step {
	steps := Steps(o, measures)
	for _, block := range o.Blocks {
		own := block.Plan.Steps(measures)
		own[0] = Step{Kind: "block", Subject: block.Name, Detail: own[0].Kind + " " + own[0].Subject}
		for i := range own {
			own[i].Depth += 1 + min(i, 1)
		}
		steps = append(steps, own...)
	}
	return steps
}

func (o *Outer) mode() Mode {
	if len(o.Unserved) > 0 || slices.ContainsFunc(o.Blocks, func(block *Block) bool { return block.Plan.Mode() == Split }) {
		return Split
	}
	return Full
}

// With is the Rest, with a query for each of the Blocks in the place of its name.
func (o *Outer) With(blocks []*sql.Select) *sql.Select {
	return sql.Walk(o.Rest, sql.Visitor{Table: func(mention *sql.Source, _ sql.Scope) *sql.Source {
		i := slices.IndexFunc(o.Blocks, func(block *Block) bool { return block.Name == mention.Table.Name.Text })
		if i < 0 {
			return nil
		}
		return &sql.Source{Query: blocks[i], Alias: mention.Name()}
	}})
}

// UnusableRows is a reason for refusing a block's rows that is likely to hold the next time too.
type UnusableRows struct{ error }

func (u UnusableRows) Unwrap() error { return u.error }

// Constant writes a block's rows as a query that reads no table, and has the same names and types.
func (b *Block) Constant(rows *Rows) (*sql.Select, error) {
	program := b.Plan.Program()
	if len(rows.Verbatim) > 0 {
		return nil, reason.ResultUnsure.Errorf("%s is a total of no rows, whose values depend on where Pinot computes it", b.Name)
	}
	count := len(rows.Cells)
	if count > fewRows && int64(count)*b.Spares > rows.Matched {
		return nil, UnusableRows{reason.NotWorthwhile.Errorf("%s has %d rows for %d of its tables", b.Name, count, rows.Matched)}
	}
	if len(program.Query.OrderBy) == 0 {
		sortRows(rows.Cells)
	}
	table, err := textOf(rows)
	if err != nil {
		return nil, UnusableRows{reason.ResultUnsure.Errorf("%s %v", b.Name, err)}
	}
	if table.hasNull && program.Mode.Nulls {
		return nil, UnusableRows{reason.NullHandling.Errorf("%s has a null, which Pinot's planner may take it not to have", b.Name)}
	}
	switch {
	case count == 1 && (len(program.Query.Keys) == 0 || program.Query.Limit != nil && *program.Query.Limit == 1):
		return table.oneRow(), nil
	case count > fewRows && count <= mostPacked && b.Packs && table.packable():
		return table.packed(), nil
	case count <= mostValues:
		return table.values(), nil
	}
	return nil, fmt.Errorf("%s has %d rows, too many to write into a query: %w", b.Name, count, pinot.ErrGroupsLost)
}

// SameColumns fails unless the reply to the Rest has the columns of the reply to the Original.
func SameColumns(rest, original pinot.DataSchema) error {
	if !slices.Equal(rest.Types, original.Types) || !slices.EqualFunc(rest.Names, original.Names, strings.EqualFold) {
		return reason.ResultUnsure.Errorf("with its blocks taken out, the query has the columns %v, and not %v", rest, original)
	}
	return nil
}
