package rewrite

import (
	"errors"

	"decant/internal/reason"
	"decant/internal/sql"
)

// NotBasic gives the reason to forward a query that the parser refused, or found not to be basic.
func NotBasic(cause error) error {
	if failure, ok := errors.AsType[*sql.Error](cause); ok && failure.Joins {
		return reason.JoinNotRewritten.Errorf("the query joins tables")
	}
	return reason.NotParsed.Errorf("%v", cause)
}
