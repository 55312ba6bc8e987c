package pinot

import (
	"context"
	"slices"
)

// codeUnavailable says that no server has one of the segments that a query was routed to.
const codeUnavailable ErrorCode = 305

// Unavailable reports whether err says that no server has one of a query's segments.
func Unavailable(err error) bool { return HasCode(err, codeUnavailable) }

// DespiteUnavailable lets the queries that run under the context succeed without the
// segments that no server has. A broker routes a query to all segments unless it filters on
// time or a partition, so one lost segment would otherwise fail them all.
//
// It is for probes, which ask about a table and not about its rows, and for counts that are
// compared with a recorded number.
func DespiteUnavailable(ctx context.Context) context.Context {
	return context.WithValue(ctx, despiteUnavailableKey{}, true)
}

type despiteUnavailableKey struct{}

func despiteUnavailable(ctx context.Context) bool { return ctx.Value(despiteUnavailableKey{}) != nil }

// excuseUnavailable removes from a reply the signs of unavailable segments.
func (r *reply) excuseUnavailable() {
	if r.ServersQueried == 0 {
		return
	}
	reported := len(r.Exceptions)
	r.Exceptions = slices.DeleteFunc(r.Exceptions, func(e *QueryError) bool { return e.Code == codeUnavailable })
	if len(r.Exceptions) < reported {
		r.Partial = false // any exception sets it
	}
}
