package broker

import (
	"time"

	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/rewrite"
)

// Outcome is how one query was answered. A view that is read by name has none.
type Outcome struct {
	SQL string
	// Request has no Select if the query could not be parsed.
	Request rewrite.Request
	Table   pinot.TableName
	Took    time.Duration
	// Admitted says that the caller is known to have the right to all rows of the query's tables.
	Admitted bool
	// BrokerAnswered says that the query was forwarded straight to a broker, and that its servers ran it.
	BrokerAnswered bool

	// Miss is why the query was forwarded. Otherwise Plan answered it.
	Miss *reason.Miss
	Plan *plan.Plan
	// Shadowed is the plan that would have answered a forwarded query, but for --shadow.
	Shadowed *plan.Plan
	// RowsRead is the rows that the plan read, and RowsMatched those that the base
	// table would have had to.
	RowsRead, RowsMatched int64
}

// RowsSaved is how many fewer rows were read than without views.
func (o Outcome) RowsSaved() int64 { return max(0, o.RowsMatched-o.RowsRead) }

// Observer hears of each query after its reply. It runs on the request's path, so it
// must be quick.
type Observer func(Outcome)

// observe tells the Observers. A fault in one must not harm the reply.
func (e *Endpoint) observe(req *request, outcome Outcome) {
	outcome.SQL = req.SQL
	outcome.Request = req.Request
	outcome.Table = req.Table
	outcome.Took = e.Now().Sub(req.Request.Now)
	outcome.Admitted = outcome.Admitted || outcome.Plan != nil
	for _, observer := range e.Observers {
		_ = e.contain(func() error { // contain has logged it
			observer(outcome)
			return nil
		})
	}
}
