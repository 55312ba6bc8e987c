package rel

import (
	"strings"

	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/sql"
)

// pure lists the scalar functions whose result depends on their arguments alone.
// Any other may read the clock, another table or an index, or be an aggregate.
var pure = func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`
		plus add minus sub times mult divide div mod intdiv intdivorzero moduloorzero positivemodulo negate
		abs ceil ceiling floor exp ln log log2 log10 sqrt sign power pow round rounddecimal truncate least greatest
		sin cos tan cot asin acos atan atan2 sinh cosh tanh degrees radians isnan isfinite isinfinite widthbucket
		bitand bitor bitxor coalesce nullif

		lower upper length charlength reverse trim ltrim rtrim substr substring substringindex leftsubstr rightsubstr
		left right concat concatws strpos strrpos startswith endswith contains replace remove lpad rpad repeat
		splitpart codepoint chr normalize strcmp initcap hammingdistance levenshteindistance
		regexplike regexpextract regexpreplace encodeurl decodeurl urldomain urlprotocol urlpath urlport
		toutf8 fromutf8 toascii tobase64 frombase64 bytestohex hextobytes md5 sha sha256 sha512 crc32 murmurhash2
		issubnetof jsonextractscalar jsonpathstring jsonpathlong jsonpathdouble

		datetrunc datetimeconvert timeconvert todatetime fromdatetime totimestamp fromtimestamp toiso8601 fromiso8601
		datebin year yearofweek yow quarter month monthofyear week weekofyear day dayofyear doy dayofmonth
		dayofweek dow hour minute second millisecond`) {
		names[name] = true
	}
	for _, unit := range []string{"seconds", "minutes", "hours", "days"} {
		for _, name := range []string{"toepoch%", "toepoch%rounded", "toepoch%bucket", "fromepoch%", "fromepoch%bucket"} {
			names[strings.Replace(name, "%", unit, 1)] = true
		}
	}
	return names
}()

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
	case name == "now" || name == "ago":
		return reason.UnsupportedFunction.Errorf("%v changes with the clock; use it only in a query's WHERE", call)
	case !pure[name] || call.Distinct || call.Filter != nil:
		return reason.UnsupportedFunction.Errorf(
			"%s is neither an aggregate that can be merged nor a function known to be deterministic; check its spelling", call.Name)
	}
	return nil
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
