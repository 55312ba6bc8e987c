package rewrite

import (
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// With a timestamp index, Pinot reads a TIMESTAMP column of its own in place of a DATETRUNC,
// which is otherwise a LONG. A storage table has no such index. So a query may use such a
// call only as a whole key, whose type is then matched, or where its type makes no difference.

// indexable gives the column and unit of a DATETRUNC in the one form that an index can serve.
func indexable(e sql.Expr) (column, unit string, ok bool) {
	call, isCall := e.(*sql.Call)
	if !isCall || call.Func() != "datetrunc" || len(call.Args) < 2 || len(call.Args) > 3 {
		return "", "", false
	}
	text := func(e sql.Expr) string {
		if literal, isLiteral := e.(*sql.Literal); isLiteral {
			return strings.ToUpper(literal.Text)
		}
		return ""
	}
	operand, isColumn := call.Args[1].(*sql.Column)
	if !isColumn || len(call.Args) == 3 && text(call.Args[2]) != "MILLISECONDS" {
		return "", "", false
	}
	return operand.Name.Text, text(call.Args[0]), true
}

// indexed reports whether the table's config has an index for e.
func (q *prepared) indexed(e sql.Expr) bool {
	column, unit, ok := indexable(e)
	return ok && slices.Contains(q.table.Inventory.Table.TimestampIndex(column), unit)
}

// mayReadIndex reports whether Pinot may read an index for e. The multi-stage engine does not ask
// the config: it drops casts that change nothing, and uses any index that a segment was loaded with.
func (q *prepared) mayReadIndex(e sql.Expr) bool {
	if !q.has(quirk.ReadsAnyTimestampIndex) {
		return q.indexed(e)
	}
	call, isCall := e.(*sql.Call)
	if !isCall || call.Func() != "datetrunc" || len(call.Args) > 3 {
		return false
	}
	return q.editPending() || slices.ContainsFunc(rel.Columns(e), func(column string) bool {
		return len(q.table.Inventory.Table.TimestampIndex(column)) > 0
	})
}

// checkTimestampIndex refuses a query whose values depend on the type of an indexed DATETRUNC.
func (q *prepared) checkTimestampIndex() error {
	bound := q.program.Query
	dependsOnType := func(e sql.Expr) bool {
		return slices.ContainsFunc(sql.Children(e), q.mayReadIndex) && !readsAsNumber(e)
	}
	for _, e := range slices.Concat(bound.Shown(), bound.Keys, []sql.Expr{bound.Filter, bound.Having}) {
		use := sql.Find(e, dependsOnType)
		if use != nil {
			return reason.TableSettings.Errorf("a timestamp index may change the type of the DATETRUNC in %v; CAST that to TIMESTAMP or LONG", use)
		}
	}
	return nil
}

// readsAsNumber reports whether e gives the same for a TIMESTAMP operand as for its epoch milliseconds.
func readsAsNumber(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Cast:
		return slices.Contains([]pinot.DataType{pinot.Long, pinot.Timestamp}, pinot.DataType(e.Target()))
	case *sql.Extract:
		return true
	case *sql.Call:
		return slices.Contains([]string{"datetrunc", "datetimeconvert", "timeconvert", "todatetime"}, e.Func()) || strings.HasPrefix(e.Func(), "toepoch")
	case *sql.Operation:
		return e.Op.Compares() && !slices.ContainsFunc(e.Args[1:], func(arg sql.Expr) bool { return !wholeConstant(arg) })
	}
	return false
}

// wholeConstant reports whether e is a constant other than a literal that only a LONG or only a TIMESTAMP takes.
func wholeConstant(e sql.Expr) bool {
	if literal, ok := e.(*sql.Literal); ok {
		return strings.Trim(literal.Text, "0123456789") == ""
	}
	return rel.Constant(e)
}

// keyAsIndexed gives a translated key the type that the base table gives it. The
// multi-stage engine gives a key the type that it planned, whatever the servers read.
func (t *translator) keyAsIndexed(key, translated sql.Expr) sql.Expr {
	if t.indexed(key) && !t.has(quirk.ReadsAnyTimestampIndex) {
		return &sql.Cast{Value: translated, Type: "TIMESTAMP"}
	}
	return translated
}

// storedKey reads a view's key. A DATETRUNC that was stored as an index typed it is read as the function types it.
func storedKey(key *catalog.Key) sql.Expr {
	if _, _, ok := indexable(key.Expr.Expr); ok && key.Type == pinot.Timestamp {
		return &sql.Cast{Value: sql.Col(key.Column), Type: "LONG"}
	}
	return sql.Col(key.Column)
}
