package plan

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Some sketches can be merged only by Pinot. Each source of a Merge gives one for each group, and
// those go back to the multi-stage engine as the rows of a VALUES clause.

const (
	groupsAtOnce = 50
	// maxPieceGroups bounds a query, for which more would take longer than the base table does.
	maxPieceGroups = 500
)

// handBackPieces has Pinot finish a query's foreign sketches, or merge a build's.
func (m *Merge) handBackPieces(ctx context.Context, rt Runtime, states *States) error {
	building := m.Program.Mode.Defining
	for position, state := range m.Program.States {
		if !state.Kind.Facts().Foreign {
			continue
		}
		var wanting []*aggregate.Pieces
		for _, group := range states.Groups.All {
			pieces := group.States[position].(*aggregate.Pieces)
			if len(pieces.Sketches) > 1 || len(pieces.Sketches) == 1 && !building {
				wanting = append(wanting, pieces)
			}
		}
		if len(wanting) > maxPieceGroups && !building {
			return reason.NotWorthwhile.Errorf("Pinot would have to merge the sketches of %d groups, and the most is %d", len(wanting), maxPieceGroups)
		}
		for some := range slices.Chunk(wanting, groupsAtOnce) {
			err := m.handBack(ctx, rt, state, some, states.Groups.Meter)
			if _, refused := errors.AsType[*pinot.QueryError](err); refused && building {
				return nil // that engine may be off, and the bucket then serves only reads by name
			}
			if err != nil {
				return fmt.Errorf("have Pinot merge sketches: %w", err)
			}
		}
	}
	return nil
}

// handBack asks about one state of some groups.
func (m *Merge) handBack(ctx context.Context, rt Runtime, state aggregate.State, groups []*aggregate.Pieces, meter pinot.Meter) error {
	sketch := sql.Col("sketch")
	outputs := state.Rollup([]sql.Expr{sketch})
	var measures []*aggregate.Measure
	if !m.Program.Mode.Defining {
		outputs = nil
		for _, measure := range m.Program.Measures {
			if measure.States[0].Key() == state.Key() {
				measures = append(measures, measure)
				outputs = append(outputs, measure.OfPieces(sketch))
			}
		}
	}
	reply, err := rt.AskStorage(ctx, pinot.Query{
		Table: m.table(), SQL: overPieces(groups, sketch, outputs).String(), Constant: true, Meter: meter,
		Options: pinot.Options{pinot.OptionMultiStage: "true", pinot.OptionNullHandling: "false"},
	})
	if err != nil {
		return err
	}
	rows, err := reply.Rows(pinot.Zone{})
	if err != nil {
		return err
	}
	if len(rows) != len(groups) {
		return fmt.Errorf("%d groups came back for %d", len(rows), len(groups))
	}
	for _, row := range rows {
		pieces := groups[row[0].Int()]
		for i, measure := range measures {
			pieces.SetValue(measure, row[1+i])
		}
		if measures == nil {
			err = errors.Join(err, pieces.SetMerged(row[1]))
		}
	}
	return err
}

// overPieces selects each group's position, and some aggregates of a column that has its sketches.
func overPieces(groups []*aggregate.Pieces, sketch *sql.Column, outputs []sql.Expr) *sql.Select {
	rows := &sql.Select{}
	for i, pieces := range groups {
		for _, piece := range pieces.Sketches {
			rows.Values = append(rows.Values, []sql.Expr{sql.Int(int64(i)), &sql.Literal{Kind: sql.BytesLiteral, Text: hex.EncodeToString(piece)}})
		}
	}
	position := sql.Col("position")
	query := &sql.Select{
		From:    &sql.Source{Query: rows, Alias: sql.Name("pieces"), Columns: []sql.Ident{position.Name, sketch.Name}},
		GroupBy: []sql.Expr{position},
	}
	for i, e := range append([]sql.Expr{position}, outputs...) {
		query.Items = append(query.Items, merge.Aliased(e, i))
	}
	return query
}

// table picks the broker for a query that reads none.
func (m *Merge) table() pinot.TableName {
	for _, source := range m.Sources {
		if scan, ok := source.(*ViewScan); ok {
			return scan.View.Storage.Table
		}
	}
	return ""
}
