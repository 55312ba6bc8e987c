package sql

// operatorFunctions are the functions that Pinot's operators stand for.
var operatorFunctions = map[string]Operator{
	"plus": Add, "add": Add, "minus": Sub, "sub": Sub, "times": Mul, "mult": Mul,
	"divide": Div, "div": Div, "mod": Mod,
}

// Operator gives the arithmetic operator that the call spells as a function.
func (c *Call) Operator() (Operator, bool) {
	op, ok := operatorFunctions[c.Func()]
	return op, ok && len(c.Args) == 2
}

var mirrors = map[Operator]Operator{Eq: Eq, Ne: Ne, Lt: Gt, Le: Ge, Gt: Lt, Ge: Le}

// Mirror gives the comparison that holds when op's two arguments change places.
func (op Operator) Mirror() (Operator, bool) {
	mirror, ok := mirrors[op]
	return mirror, ok
}

// Compares reports whether op compares its first argument with the others by value.
func (op Operator) Compares() bool {
	_, binary := mirrors[op]
	return binary || op == In || op == NotIn || op == Between || op == NotBetween
}
