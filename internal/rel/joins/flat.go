package joins

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// FlatName is the name of the table that stands for any join.
const FlatName pinot.TableName = "decant_join"

// Join is a SELECT over a join of whole tables, each named once, with its columns named as in the flat table.
type Join struct {
	// Query reads the flat table. It has no aliases and no WHERE.
	Query *sql.Select
	// Terms are those of WHERE and of the inner joins.
	Terms   []sql.Expr
	Members []Member

	written *sql.Select
	columns map[string]column
}

// Member is one of a Join's tables.
type Member struct {
	Table *pinot.Table
	// Left and On are the operand's, in flat names.
	Left bool
	On   []sql.Expr

	operand *Operand
}

// column is what a flat name stands for.
type column struct {
	table *pinot.Table
	field pinot.Field
}

// FlatColumn is the flat name of a table's column.
func FlatColumn(table pinot.TableName, name string) string { return string(table) + "." + name }

// Flatten binds a SELECT that has a FROM. It does not look into subqueries.
func Flatten(s *sql.Select, schemas Schemas) (*Join, error) {
	from, err := ReadFrom(s, schemas)
	if err != nil {
		return nil, err
	}
	f := &flattener{from: from, join: &Join{written: s, columns: map[string]column{}}}
	for _, operand := range from.Operands {
		if operand.Table == nil {
			return nil, reason.JoinNotRewritten.Errorf("no view joins %s with the other tables", describe(operand))
		}
		if f.join.member(operand.Table.Name) != nil {
			return nil, reason.JoinNotRewritten.Errorf("table %s is joined twice", operand.Table.Name)
		}
		on := f.all(operand.On)
		f.join.Members = append(f.join.Members, Member{Table: operand.Table, Left: operand.Left, On: on, operand: operand})
	}
	f.join.Terms = f.all(from.Terms)
	f.join.Query = f.query(s)
	return f.join, f.err
}

func describe(operand *Operand) string {
	if operand.Source.IsTable() {
		return operand.Source.Table.String()
	}
	return "a subquery"
}

// flattener renames the columns of one SELECT, and keeps the first error.
type flattener struct {
	from *From
	join *Join
	err  error
}

func (f *flattener) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *flattener) query(s *sql.Select) *sql.Select {
	flat := *s
	flat.From = FlatName.Source()
	flat.Where = nil
	flat.Items = nil
	flat.GroupBy = nil
	flat.OrderBy = nil
	for _, item := range s.Items {
		flat.Items = append(flat.Items, sql.SelectItem{Expr: f.row(item.Expr)})
	}
	for _, key := range s.GroupBy {
		flat.GroupBy = append(flat.GroupBy, f.result(key))
	}
	flat.Having = f.result(s.Having)
	for _, item := range s.OrderBy {
		output := f.from.Output(item.Expr)
		if output != nil {
			item.Expr = f.row(output)
		} else {
			item.Expr = f.result(item.Expr)
		}
		flat.OrderBy = append(flat.OrderBy, item)
	}
	return &flat
}

func (f *flattener) all(exprs []sql.Expr) (flat []sql.Expr) {
	for _, e := range exprs {
		flat = append(flat, f.row(e))
	}
	return flat
}

// row renames the columns of an expression that sees no aliases.
func (f *flattener) row(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		written, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		owner := f.from.Owner(written)
		if owner == nil || owner.Table == nil || !owner.has(written.Name.Text) {
			f.fail(reason.UnknownColumn.Errorf("%v is not a column of exactly one of the joined tables", written))
			return e
		}
		field, _ := owner.Table.Schema.Field(written.Name.Text)
		name := FlatColumn(owner.Table.Name, field.Name)
		f.join.columns[name] = column{owner.Table, field}
		return sql.Col(name)
	})
}

// result renames the columns of an expression that sees the select list's aliases.
func (f *flattener) result(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if _, ok := e.(*sql.Column); !ok {
			return nil
		}
		output, err := f.from.Aliased(e)
		f.fail(err)
		if output != nil {
			return f.row(output)
		}
		return f.row(e)
	})
}

func (j *Join) member(table pinot.TableName) *Member {
	for i := range j.Members {
		if j.Members[i].Table.Name == table {
			return &j.Members[i]
		}
	}
	return nil
}

// Padded reports whether an expression of the Join reads a table that an outer join may put nulls in the place of.
func (j *Join) Padded(e sql.Expr) bool {
	return slices.ContainsFunc(Columns(e), func(c *sql.Column) bool {
		member, _ := j.locate(c.Name.Text)
		return member != nil && member.Left
	})
}

// locate finds the table and the column that a flat name stands for.
func (j *Join) locate(name string) (*Member, string) {
	for i := range j.Members {
		field, ok := strings.CutPrefix(name, FlatColumn(j.Members[i].Table.Name, ""))
		if ok {
			return &j.Members[i], field
		}
	}
	return nil, ""
}

// Unflatten writes an expression of the flat table as one of the joined tables.
func (j *Join) Unflatten(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		flat, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		member, field := j.locate(flat.Name.Text)
		if member == nil {
			return e
		}
		return member.operand.Column(sql.Name(field))
	})
}

// Table is the flat table. It has the config of one of the joined tables, and the indexes of all.
func (j *Join) Table(main *pinot.Table) *pinot.Table {
	config := main.Configs[0]
	config.Fields = nil
	if config.Segments.TimeColumn != "" {
		config.Segments.TimeColumn = FlatColumn(main.Name, config.Segments.TimeColumn)
	}
	flat := &pinot.Table{Name: FlatName}
	for _, member := range j.Members {
		table := member.Table
		flat.Schema.Dimensions = append(flat.Schema.Dimensions, renamed(table, table.Schema.Dimensions)...)
		flat.Schema.Metrics = append(flat.Schema.Metrics, renamed(table, table.Schema.Metrics)...)
		flat.Schema.DateTimes = append(flat.Schema.DateTimes, renamed(table, table.Schema.DateTimes)...)
		own := table.Configs[0]
		config.Index.NullHandling = config.Index.NullHandling || own.Index.NullHandling || table.Schema.ColumnBasedNulls
		for _, setting := range table.Settings {
			if setting.Column != "" {
				setting.Column = FlatColumn(table.Name, setting.Column)
				flat.Settings = append(flat.Settings, setting)
			}
		}
		for _, field := range own.Fields {
			field.Name = FlatColumn(table.Name, field.Name)
			config.Fields = append(config.Fields, field)
		}
	}
	flat.Configs = []pinot.TableConfig{config}
	return flat
}

func renamed(table *pinot.Table, fields []pinot.Field) []pinot.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Name = FlatColumn(table.Name, fields[i].Name)
	}
	return fields
}

// Rename gives some columns of an expression other names.
func Rename(e sql.Expr, names map[string]string) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		column, ok := e.(*sql.Column)
		if ok && names[column.Name.Text] != "" {
			return sql.Col(names[column.Name.Text])
		}
		return nil
	})
}
