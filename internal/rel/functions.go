package rel

import (
	"cmp"
	"slices"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// deterministic reports whether a function's result depends on its arguments alone.
func deterministic(name string) bool {
	return valueFunctions[name] || arrayReducers[name] || arrayFunctions[name]
}

func checkCall(call *sql.Call) error {
	name := call.Func()
	switch {
	case aggregate.Is(call):
		for _, operand := range sql.Children(call) {
			inner := sql.Find(operand, aggregate.Is)
			if inner != nil {
				return reason.UnsupportedQuery.Errorf("the aggregate %v is inside another", inner)
			}
		}
	case aggregate.Unserved(call) != "":
		return reason.UnsupportedFunction.Errorf("%s", aggregate.Unserved(call))
	case aggregate.IsClause(call):
	case refusedFunctions[name] != "":
		return reason.UnsupportedFunction.Errorf("%s %s", call.Name, refusedFunctions[name])
	case (name == "timezonehour" || name == "timezoneminute") && len(call.Args) == 1:
		return reason.UnsupportedFunction.Errorf("%s of a zone alone changes with the clock in old releases of Pinot; give it a time too", call.Name)
	case !deterministic(name) && !MatchesJSON(call):
		return reason.UnsupportedFunction.Errorf(
			"%s is neither an aggregate that can be merged nor a function of Pinot 1.5; check its spelling", call.Name)
	case call.Distinct || call.Filter != nil:
		return reason.UnsupportedFunction.Errorf("%s is no aggregate, so it takes neither DISTINCT nor FILTER", call.Name)
	}
	return nil
}

// MatchesJSON reports whether e is a JSON_MATCH, which only a table with a JSON index can test.
func MatchesJSON(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && call.Func() == "jsonmatch"
}

// ReadsTime reports whether e is a function that takes a TIMESTAMP for its epoch milliseconds.
func ReadsTime(e sql.Expr) bool {
	_, extract := e.(*sql.Extract)
	call, ok := e.(*sql.Call)
	return extract || ok && timeFunctions[call.Func()]
}

// ExtractedType is the type that a JSON_EXTRACT_SCALAR names, or nothing if e is not one.
func ExtractedType(e sql.Expr) pinot.DataType {
	call, ok := e.(*sql.Call)
	if !ok || call.Func() != "jsonextractscalar" || len(call.Args) < 3 {
		return ""
	}
	if name, ok := call.Args[2].(*sql.Literal); ok {
		return pinot.DataType(strings.ToUpper(name.Text))
	}
	return ""
}

// GivesArray reports whether e is a call that gives an array or a map.
func GivesArray(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && (arrayFunctions[call.Func()] || strings.HasSuffix(string(ExtractedType(e)), "_ARRAY"))
}

// checkPlaces refuses the calls that are served only in some places of a block, and stand in another.
func (q *Block) checkPlaces() error {
	err := checkCondition(q.Filter)
	for _, e := range slices.Concat(q.Keys, q.Shown(), []sql.Expr{q.Having}) {
		err = cmp.Or(err, checkValue(e))
	}
	return err
}

func checkCondition(e sql.Expr) (err error) {
	operation, _ := e.(*sql.Operation)
	switch {
	case MatchesJSON(e):
		return nil
	case operation == nil || operation.Op != sql.And && operation.Op != sql.Or && operation.Op != sql.Not:
		return checkValue(e)
	}
	for _, term := range operation.Args {
		err = cmp.Or(err, checkCondition(term))
	}
	return err
}

func checkValue(e sql.Expr) error {
	switch {
	case MatchesJSON(e):
		return reason.UnsupportedFunction.Errorf("Pinot runs JSON_MATCH only in WHERE and FILTER; write an aggregate with FILTER (WHERE %v)", e)
	case GivesArray(e):
		return reason.MultiValue.Errorf("%v gives several values for each row; take one of them, or their number, with a function such as arrayLength", e)
	}
	return checkOperands(e)
}

func checkOperands(e sql.Expr) (err error) {
	operands := sql.Children(e)
	takesArrays := false
	if call, ok := e.(*sql.Call); ok {
		operands = call.Args
		takesArrays = arrayReducers[call.Func()] || arrayFunctions[call.Func()]
		err = checkCondition(call.Filter)
	}
	for _, operand := range operands {
		if takesArrays && GivesArray(operand) {
			err = cmp.Or(err, checkOperands(operand))
		} else {
			err = cmp.Or(err, checkValue(operand))
		}
	}
	return err
}

// Predicate reports whether e is a condition, as opposed to a value.
func Predicate(e sql.Expr) bool {
	operation, ok := e.(*sql.Operation)
	if !ok {
		return false
	}
	switch operation.Op {
	case sql.And, sql.Or, sql.Not, sql.IsNull, sql.IsNotNull:
		return true
	}
	return operation.Op.Compares()
}
