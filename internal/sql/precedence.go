package sql

// level is how tightly an operator binds. The order is Calcite's, which departs
// from other dialects in two places: IS NULL is looser than a comparison, and ||
// is as tight as multiplication.
type level int

const (
	orLevel level = iota
	andLevel
	notLevel
	nullTestLevel
	comparisonLevel
	membershipLevel
	sumLevel
	productLevel
	signLevel
	primaryLevel
)

func (op Operator) level() level {
	switch op {
	case Or:
		return orLevel
	case And:
		return andLevel
	case Not:
		return notLevel
	case IsNull, IsNotNull, IsTrue, IsNotTrue, IsFalse, IsNotFalse, IsUnknown, IsNotUnknown:
		return nullTestLevel
	case In, NotIn, Between, NotBetween, Like, NotLike,
		BetweenSymmetric, NotBetweenSymmetric, ILike, NotILike, RLike, NotRLike, SimilarTo, NotSimilarTo, AtTimeZone:
		return membershipLevel
	case Add, Sub:
		return sumLevel
	case Mul, Div, Mod, Concat:
		return productLevel
	case Negate, UnaryPlus:
		return signLevel
	case Index, Member:
		return primaryLevel
	}
	return comparisonLevel
}
