package pinot

import (
	"errors"
	"slices"
	"strings"
)

// BlamesQuery reports whether an error is one of the QueryFaults, or a failure to plan the query, which the
// multi-stage engine calls an internal error.
func BlamesQuery(err error) bool {
	exception, ok := errors.AsType[*QueryError](err)
	return ok && (slices.Contains(QueryFaults, exception.Code) || strings.Contains(exception.Message, "Error composing query plan"))
}
