package rewrite

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// JSON_EXTRACT_SCALAR gives the type that it names only to a reader that wants that type. Any other gets
// the value as the document has it: 2.5 is an INT key of 2, yet plus one it is 3.5. So a stored key can
// stand for the call only where Pinot reads it in its own type.

// roundsJSON reports whether e extracts from JSON a type that may not hold the document's number.
func roundsJSON(e sql.Expr) bool {
	named := rel.ExtractedType(e)
	return named != "" && named != pinot.Double && named != pinot.String
}

// checkJSON refuses the aggregates for which Pinot rounds a document's numbers, as a build does not.
func (q *prepared) checkJSON() error {
	rounds := len(q.program.Query.Keys) == 0 || q.has(quirk.TypesExpressionsItself)
	for _, state := range q.program.States {
		if rounds && q.has(quirk.AggregatesJSONByShape) && state.Kind.Facts().IgnoresType && roundsJSON(state.Arg) {
			return reason.UnsupportedFunction.Errorf("Pinot rounds the fractions of %v in some queries and not in others; extract a 'DOUBLE'", state.Arg)
		}
	}
	return nil
}

// checkJSONOperands fails for a node that is no key, and that needs the documents themselves.
func (t *translator) checkJSONOperands(e sql.Expr) error {
	if rel.MatchesJSON(e) {
		return reason.AggregateMissing.Errorf("view %s has no JSON index, and no aggregates with FILTER (WHERE %v)", t.view.Name, e)
	}
	operands := sql.Children(e)
	for i, operand := range operands {
		named := rel.ExtractedType(operand)
		if named == "" || named == pinot.String || named == pinot.Double && calculates(e) || testsNull(e) || t.key(operand) == nil {
			continue
		}
		others := slices.Delete(slices.Clone(operands), i, i+1)
		if !operatorOf(e).Compares() || slices.ContainsFunc(others, func(other sql.Expr) bool { return !rel.Constant(other) }) {
			return reason.ColumnMissing.Errorf("view %s has no column for %v, which reads more of the document than its key holds", t.view.Name, e)
		}
	}
	return nil
}

// readsJSONAlike reports whether a call is a JSON function to which both engines give the same arguments and type.
func readsJSONAlike(call *sql.Call) bool {
	types := []pinot.DataType{pinot.String, pinot.Int, pinot.Long, pinot.Double, pinot.Boolean}
	if !rel.MatchesJSON(call) && !slices.Contains(types, rel.ExtractedType(call)) || len(call.Args) == 0 {
		return false
	}
	return !slices.ContainsFunc(call.Args[1:], func(arg sql.Expr) bool {
		literal, ok := arg.(*sql.Literal)
		if !ok {
			return true
		}
		// The single-stage engine may unescape a text twice, and prints a fraction as a double.
		return strings.Contains(literal.Text, "''") || literal.Kind == sql.NumberLiteral && rel.ExtractedType(call) == pinot.String
	})
}
