package traffic

import (
	"hash/maphash"
	"slices"

	"decant/internal/sql"
)

// Steady is a column that a shape's queries have all compared with one value. It holds a
// digest by which that value can be recognised, and is never saved.
type Steady struct {
	Column string
	digest uint16
}

var digestSeed = maphash.MakeSeed()

// digestOf is so short that it tells a few values apart, and does not give away one among many.
func digestOf(text string) uint16 { return uint16(maphash.String(digestSeed, text)) }

// Matches reports whether a value, written without quotes, is probably the steady one.
func (s Steady) Matches(text string) bool { return s.digest == digestOf(text) }

// fewestSteady is how many queries must agree on a value.
const fewestSteady = 5

// Steady lists the columns that the missed queries have all compared with one value, since the process started.
func (s *Shape) Steady() []Steady {
	if s.compared < fewestSteady {
		return nil
	}
	return s.steady
}

// compare keeps those of the steady columns on which one more query agrees.
func (s *Shape) compare(query *sql.Select) {
	var agreed []Steady
	for _, term := range sql.Terms(sql.And, query.Where) {
		column, value := Equality(term)
		if column == nil {
			continue
		}
		own := Steady{column.Name.Text, digestOf(value.Text)}
		if s.compared == 0 || slices.Contains(s.steady, own) {
			agreed = append(agreed, own)
		}
	}
	s.steady = agreed
	s.compared++
}

// Equality reads a term as column = value. It gives nil for any other.
func Equality(term sql.Expr) (*sql.Column, *sql.Literal) {
	operation, ok := term.(*sql.Operation)
	if !ok || operation.Op != sql.Eq {
		return nil, nil
	}
	column, named := operation.Args[0].(*sql.Column)
	value, literal := operation.Args[1].(*sql.Literal)
	if !named || !literal {
		return nil, nil
	}
	return column, value
}
