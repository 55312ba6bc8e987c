package joins

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// classes are the sets of columns that some equalities make equal. Each has two flat names or more.
// The sets are sorted, and so are the names in each, so that equal joins have equal classes.
type classes [][]string

// equality reads a term as a join of two tables on columns that are equal only if they hold the
// same value. That rules out floating-point numbers, and types that Pinot converts to compare them.
func (j *Join) equality(term sql.Expr) (a, b string, ok bool) {
	operation, isOperation := term.(*sql.Operation)
	if !isOperation || operation.Op != sql.Eq {
		return "", "", false
	}
	left, leftPlain := operation.Args[0].(*sql.Column)
	right, rightPlain := operation.Args[1].(*sql.Column)
	if !leftPlain || !rightPlain {
		return "", "", false
	}
	x := j.columns[left.Name.Text]
	y := j.columns[right.Name.Text]
	exact := slices.Contains([]pinot.DataType{pinot.String, pinot.Timestamp, pinot.Boolean}, x.field.Type)
	alike := x.field.Type.Integral() && y.field.Type.Integral() || exact && x.field.Type == y.field.Type
	return left.Name.Text, right.Name.Text, alike && x.table != y.table
}

// separate parts some of the Join's terms into the classes that they make, and the other conditions.
func (j *Join) separate(terms []sql.Expr) (equal classes, filters []sql.Expr) {
	for _, term := range terms {
		a, b, ok := j.equality(term)
		if ok && !j.Padded(term) {
			equal = equal.with(a, b)
		} else {
			filters = append(filters, term)
		}
	}
	return equal, filters
}

// with merges the classes of two columns.
func (c classes) with(a, b string) classes {
	merged := []string{a, b}
	var others classes
	for _, class := range c {
		if slices.Contains(class, a) || slices.Contains(class, b) {
			merged = append(merged, class...)
		} else {
			others = append(others, class)
		}
	}
	slices.Sort(merged)
	return append(others, slices.Compact(merged)).sorted()
}

// without leaves out the columns of a table.
func (c classes) without(table pinot.TableName) (rest classes) {
	for _, class := range c {
		class = slices.DeleteFunc(slices.Clone(class), belongsTo(table))
		if len(class) > 1 {
			rest = append(rest, class)
		}
	}
	return rest.sorted()
}

func (c classes) sorted() classes {
	slices.SortFunc(c, slices.Compare)
	return c
}

func (c classes) equal(other classes) bool { return slices.EqualFunc(c, other, slices.Equal) }

func (c classes) String() string {
	var texts []string
	for _, class := range c {
		texts = append(texts, strings.Join(class, " = "))
	}
	if texts == nil {
		return "no columns"
	}
	return strings.Join(texts, " and ")
}

func belongsTo(table pinot.TableName) func(name string) bool {
	prefix := FlatColumn(table, "")
	return func(name string) bool { return strings.HasPrefix(name, prefix) }
}

// Leaders gives, for each column that the Join makes equal to others, the one of its type that
// stands for them all. A preferred column leads its class.
func (j *Join) Leaders(preferred string) map[string]string {
	equal, _ := j.separate(j.Terms)
	leaders := map[string]string{}
	for _, class := range equal {
		if slices.Contains(class, preferred) {
			class = append([]string{preferred}, class...)
		}
		for _, name := range class {
			sameType := func(other string) bool { return j.columns[other].field.Type == j.columns[name].field.Type }
			leaders[name] = class[slices.IndexFunc(class, sameType)]
		}
	}
	return leaders
}

// Filtered is the Join's Query, with the conditions that do not join tables for its WHERE.
func (j *Join) Filtered() *sql.Select {
	_, filters := j.separate(j.Terms)
	query := *j.Query
	query.Where = sql.Apply(sql.And, filters...)
	return &query
}
