package advisor

import (
	"context"
	"slices"

	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// fewValues is the most that a column may have for a view to filter on it. Such a value is
// a kind of thing, like a status, and not somebody's own.
const fewValues = 50

// studyFilters gives a second try to needs whose views would be too large, if their queries all have some filter.
func (w *weighing) studyFilters(ctx context.Context, plain []*search) []*search {
	var profiles []*profile
	shapes := map[*profile][]traffic.Shape{}
	for _, s := range plain {
		for _, n := range s.needs {
			if n.saved > 0 || n.designs == nil {
				continue
			}
			shape, filter := s.profile.withSteadyValues(ctx, n.shape)
			if filter == nil {
				continue
			}
			p := s.profile.derive(filter.String(), func(p *profile) { p.filter = filter })
			if shapes[p] == nil {
				profiles = append(profiles, p)
			}
			shapes[p] = append(shapes[p], shape)
		}
	}
	return w.studyAll(ctx, profiles, shapes)
}

// withSteadyValues puts into a shape's specimen the values that its queries all had, and gives the filter that they make.
// The log does not keep them, so they are recognised among the table's.
func (p *profile) withSteadyValues(ctx context.Context, shape traffic.Shape) (traffic.Shape, sql.Expr) {
	script, err := sql.Parse(shape.Specimen)
	if err != nil {
		return shape, nil
	}
	query := script.Query()
	terms := slices.Clone(sql.Terms(sql.And, query.Where))
	var filter sql.Expr
	for i, term := range terms {
		column, _ := traffic.Equality(term)
		steady := slices.IndexFunc(shape.Steady(), func(s traffic.Steady) bool { return column != nil && s.Column == column.Name.Text })
		if steady < 0 {
			continue
		}
		field, _ := p.table.Schema.Field(column.Name.Text)
		for _, value := range p.valuesOf(ctx, field) {
			if shape.Steady()[steady].Matches(value.Text) {
				terms[i] = sql.Apply(sql.Eq, sql.Col(field.Name), value)
				filter = sql.Apply(sql.And, filter, terms[i])
				break
			}
		}
	}
	query.Where = sql.Apply(sql.And, terms...)
	shape.Specimen = query.String()
	return shape, filter
}

// valuesOf gives the values that a column of texts or whole numbers has in the sample, if they are few.
func (p *profile) valuesOf(ctx context.Context, field pinot.Field) []*sql.Literal {
	values, asked := p.few[field.Name]
	if asked || field.MultiValue() || field.Type != pinot.String && !field.Type.Integral() {
		return values
	}
	query := &sql.Select{Distinct: true, Items: []sql.SelectItem{{Expr: sql.Col(field.Name)}}, From: p.table.Name.Source(), Where: p.sample, Limit: new(fewValues + 1)}
	rows, err := p.client.Select(ctx, p.query(query, sampling))
	if err != nil {
		return nil // the shape is reported as unserved, and the next advice asks again
	}
	if len(rows) > fewValues {
		rows = nil
	}
	for _, row := range rows {
		if field.Type == pinot.String {
			values = append(values, sql.Str(row[0].Text()))
		} else {
			values = append(values, sql.Int(row[0].Int()))
		}
	}
	p.few[field.Name] = values
	return values
}
