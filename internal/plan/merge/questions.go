package merge

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// Decant computes only a few functions after merging. It writes a call of any other with the group's
// values as constants, and the broker evaluates that in a SELECT with no table. Both engines call the
// same code for a scalar function, so the single-stage engine, which is the quicker, answers for both.

// ErrUnanswered says that Finish must be called again, once the broker has answered the Question.
var ErrUnanswered = errors.New("the groups need a function that only Pinot computes")

// maxCalls is the most distinct calls that one result may need.
const maxCalls = 5000

// questions are the calls that the groups have needed so far.
type questions struct {
	answers map[string]*operand // by the call's text; nil until the broker has answered
	open    []sql.Expr
}

// ask gives the value of a call of constants, or else notes the call.
func (q *questions) ask(call sql.Expr) (operand, error) {
	text := call.String()
	answer, asked := q.answers[text]
	switch {
	case answer != nil:
		return *answer, nil
	case asked:
		return operand{}, ErrUnanswered
	case len(q.answers) == maxCalls:
		return operand{}, fmt.Errorf("Pinot would have to compute over %d calls such as %v; ask for fewer groups", maxCalls, call) //nolint:staticcheck // a name
	case q.answers == nil:
		q.answers = map[string]*operand{}
	}
	q.answers[text] = nil
	q.open = append(q.open, call)
	return operand{}, ErrUnanswered
}

// Question selects the calls that Finish lacks the values of.
func (g *Groups) Question() *sql.Select {
	question := &sql.Select{}
	for i, call := range g.questions.open {
		question.Items = append(question.Items, Aliased(call, i))
	}
	return question
}

// Answer takes the reply to the Question.
func (g *Groups) Answer(reply *pinot.Result) error {
	q := &g.questions
	if reply.Len() != 1 || len(reply.Table.Schema.Types) != len(q.open) {
		return errors.New("the broker did not compute the query's functions")
	}
	values, err := reply.Row(0, pinot.Zone{}) // it gives a constant timestamp as a number
	if err != nil {
		return err
	}
	for i, call := range q.open {
		if values[i].IsNull() {
			return fmt.Errorf("%v is NULL, on which a broker may fail", call)
		}
		q.answers[call.String()] = &operand{values[i], reply.Table.Schema.Types[i]}
	}
	q.open = nil
	return nil
}

// delegate compiles a function that is left to the broker.
func (p *Program) delegate(e sql.Expr) (evaluator, error) {
	_, isCall := e.(*sql.Call)
	operation, _ := e.(*sql.Operation)
	concatenates := operation != nil && operation.Op == sql.Concat
	if p.Mode.Defining || !isCall && !concatenates && !rel.ReadsTime(e) {
		return nil, reason.UnsupportedFunction.Errorf("%v is not supported after aggregation", e)
	}
	if joinsFraction(e) && p.Mode.Profile.Has(quirk.TypesExpressionsItself) {
		return nil, reason.UnsupportedFunction.Errorf("the multi-stage engine prints a fraction in %v in its own way; put that in quotes", e)
	}
	if sql.Find(e, hasDoubledQuote) != nil && p.Mode.Profile.Has(quirk.TypesExpressionsItself) {
		return nil, reason.UnsupportedFunction.Errorf("the single-stage engine, which would compute %v, takes two quotes in a row for one", e)
	}
	if rel.Constant(e) && p.Mode.Profile.Has(quirk.CutsTimestampsToSeconds) && mayGiveTimestamp(e) {
		return nil, reason.UnsupportedFunction.Errorf("the multi-stage engine may cut %v to the second; write its value", e)
	}
	p.Delegates = true
	var operands []sql.Expr
	withOperands(e, func(operand sql.Expr) sql.Expr {
		operands = append(operands, operand)
		return operand
	})
	args, err := p.compileAll(operands)
	return func(at *frame) (operand, error) {
		values, err := evaluateAll(args, at)
		if err != nil {
			return operand{}, err
		}
		return at.call(e, values)
	}, err
}

// joinsFraction reports whether e makes text of a literal with a fraction.
func joinsFraction(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	if !ok || !slices.Contains([]string{"concat", "concatws", "replace", "regexpreplace", "lpad", "rpad"}, call.Func()) {
		return false
	}
	return slices.ContainsFunc(call.Args, func(arg sql.Expr) bool {
		literal, ok := arg.(*sql.Literal)
		return ok && literal.Kind == sql.NumberLiteral && strings.ContainsAny(literal.Text, ".eE")
	})
}

func hasDoubledQuote(e sql.Expr) bool {
	literal, ok := e.(*sql.Literal)
	return ok && literal.Kind == sql.StringLiteral && strings.Contains(literal.Text, "''")
}

func mayGiveTimestamp(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && slices.Contains([]string{"totimestamp", "timestampadd", "fromdatetime", "datebin"}, call.Func())
}

// withOperands replaces what a call computes from. Literals stay as they are, and so do the calls that
// give it arrays, whose own operands are replaced.
func withOperands(call sql.Expr, replace func(sql.Expr) sql.Expr) sql.Expr {
	return sql.MapChildren(call, func(child sql.Expr) sql.Expr {
		switch child.(type) {
		case *sql.Literal, *sql.Keyword:
			return child
		}
		if rel.GivesArray(child) {
			return withOperands(child, replace)
		}
		return replace(child)
	})
}

// call has the broker compute a function of some values.
func (f *frame) call(e sql.Expr, values []operand) (operand, error) {
	constants := make([]sql.Expr, len(values))
	for i, value := range values {
		constants[i] = value.constant(rel.ReadsTime(e))
		if constants[i] == nil {
			return operand{}, fmt.Errorf("the %s %v cannot be passed to %v as the broker would pass it", value.Type, value.Value, e)
		}
	}
	return f.questions.ask(withOperands(e, func(sql.Expr) sql.Expr {
		next := constants[0]
		constants = constants[1:]
		return next
	}))
}

// plainText has nothing that Pinot looks for before it parses a query, or unescapes after.
var plainText = regexp.MustCompile(`^[\w .:+-]*$`)

// constant spells the value so that the broker gives it the same type, or is nil.
func (o operand) constant(timestampAsNumber bool) sql.Expr {
	v := o.Value
	switch {
	case v.Kind() == pinot.BoolKind:
		return &sql.Literal{Kind: sql.BoolLiteral, Text: v.String()}
	case v.Kind() == pinot.WholeKind && o.Type == pinot.Int:
		return &sql.Cast{Value: sql.Str(v.String()), Type: "INT"}
	case v.Kind() == pinot.WholeKind, v.Kind() == pinot.TimeKind && timestampAsNumber:
		return &sql.Cast{Value: sql.Str(v.String()), Type: "LONG"}
	case v.Kind() == pinot.RealKind && o.Type == pinot.Double:
		return &sql.Cast{Value: sql.Str(strings.Trim(v.String(), `"`)), Type: "DOUBLE"}
	case v.Kind() != pinot.TextKind:
		return nil
	case o.Type == pinot.Bytes:
		return sql.Fn("hexToBytes", sql.Str(v.Text()))
	case plainText.MatchString(v.Text()):
		return sql.Str(v.Text())
	}
	return sql.Fn("fromUtf8", sql.Fn("hexToBytes", sql.Str(hex.EncodeToString([]byte(v.Text())))))
}
