package rewrite

import (
	"decant/internal/reason"
	"decant/internal/sql"
)

// Unparsed gives the reason for a query that the parser refused.
func Unparsed(text string, err error) error {
	if sql.Uses(text, "JOIN") || len(sql.OutlineOf(text).From) > 1 {
		return reason.JoinNotRewritten.Errorf("the query joins tables")
	}
	return reason.NotParsed.Errorf("%v", err)
}
