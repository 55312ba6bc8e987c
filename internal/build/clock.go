package build

import (
	"context"
	"fmt"
	"math"

	"decant/catalog"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A condition on now() is one more input. A pass asks Pinot once where each bound is, and writes
// those values into the query. The rows that have changed are the ones that a bound has passed over since the last pass.

// clockBound is where the bound of a sql.ClockTest is at one pass.
type clockBound struct {
	at        int64
	timestamp bool
}

func (b clockBound) literal() sql.Expr {
	if b.timestamp {
		return &sql.Cast{Value: sql.Int(b.at), Type: "TIMESTAMP"}
	}
	return sql.Int(b.at)
}

// readClock gives the bounds of a view's clock tests, or nil unless all of them are whole numbers or times.
func (b *Builder) readClock(ctx context.Context, view *catalog.View, tests []sql.ClockTest, zone pinot.Zone) ([]clockBound, error) {
	query := &sql.Select{}
	for i, test := range tests {
		query.Items = append(query.Items, sql.SelectItem{Expr: test.Bound, Alias: sql.Quote(fmt.Sprint("bound", i))})
	}
	result, err := b.client.Query(ctx, pinot.ConstantQuery(view.Base, query, view.MultiStage))
	var rows [][]pinot.Value
	if err == nil {
		rows, err = result.Rows(zone)
	}
	if err != nil || len(rows) != 1 {
		return nil, pinot.Unsettled("cannot ask the broker for the time: %v", err)
	}
	var bounds []clockBound
	for _, value := range rows[0] {
		kind := value.Kind()
		if kind != pinot.WholeKind && kind != pinot.TimeKind && (kind != pinot.RealKind || value.Float() != math.Trunc(value.Float())) {
			return nil, nil
		}
		bounds = append(bounds, clockBound{at: value.Int(), timestamp: kind == pinot.TimeKind})
	}
	return bounds, nil
}

// checkClockTests fails unless each test is of a plain column, whose passed rows can be looked up.
func (p *PatchPlan) checkClockTests() error {
	for _, test := range p.clockTests {
		column, plain := test.Value.(*sql.Column)
		if !plain || !p.ShowsAsItIs(column.Name.Text) {
			return fmt.Errorf("the time is compared with %v, and not with a column of an input as it is", test.Value)
		}
		for _, in := range p.inputs {
			field, has := in.field(column.Name.Text)
			if _, tracked := delta.TermOf(field); has && (!tracked || field.Type == pinot.String) {
				return fmt.Errorf("the time is compared with the %s column %s", field.Type, field.Name)
			}
		}
	}
	return nil
}

func (in *input) field(name string) (pinot.Field, bool) {
	return (&pinot.Schema{Dimensions: in.Columns}).Field(name)
}

// passed keeps the rows of an input that a bound has passed over since the last cursor. It is nil if there can be none.
func (t *Track) passed(in *input) sql.Expr {
	var ranges []sql.Expr
	for i, test := range t.plan.clockTests {
		field, has := in.field(test.Value.(*sql.Column).Name.Text)
		last, now := t.status.Intake.Cursor.Clock[i], t.Cursor.Clock[i]
		if !has || last == now {
			continue
		}
		low, high := min(last, now), max(last, now)
		if t.bounds[i].timestamp {
			low -= 1000 // Pinot may cut such a literal to whole seconds
		}
		term, _ := delta.TermOf(field)
		ranges = append(ranges, sql.Apply(sql.Between, term.Expr(), sql.Int(low), sql.Int(high)))
	}
	return sql.Apply(sql.Or, ranges...)
}
