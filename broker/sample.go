package broker

import (
	"bytes"
	"context"
	"net/http"

	"decant/internal/exec"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/rewrite"
)

// Sample is a query that a view answered, or in shadow mode could have.
type Sample struct {
	SQL, QueryOptions string
	Request           rewrite.Request
	Caller            pinot.Identity
	Plan              *plan.Plan
	// FromViews and FromBroker are the bodies of the two replies. At most one is
	// set: that which the caller got.
	FromViews, FromBroker []byte
}

// A Sampler checks a share of the queries that views can answer. It is called on the
// request's path, so it must not wait.
type Sampler interface {
	// Wants says whether to Take the next query.
	Wants() bool
	Take(Sample)
}

// sampling leaves out the plans that a Sampler cannot narrow down to one view of one table.
func (e *Endpoint) sampling(p *plan.Plan) bool {
	return e.Sampler != nil && p.OfStates() && e.Sampler.Wants()
}

func (r *request) sample(plan *plan.Plan) Sample {
	return Sample{SQL: r.SQL, QueryOptions: r.QueryOptions, Request: r.Request, Caller: r.Caller, Plan: plan}
}

// Rerun gives the body of the reply that a sample's Plan comes to now.
func (e *Endpoint) Rerun(ctx context.Context, sample Sample) (body []byte, err error) {
	began := e.Now()
	result, err := e.Pipeline.Executor.Run(ctx, exec.Request{Plan: sample.Plan, Caller: sample.Caller, Timeout: sample.Request.Options.Timeout()})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return e.encode(result, sample.Plan, nil, began)
}

// forwardInShadow hands the Sampler the broker's reply, so that the base table need
// not be read a second time.
func (e *Endpoint) forwardInShadow(w http.ResponseWriter, r *http.Request, req *request, shadowed *plan.Plan) {
	copied := &copier{ResponseWriter: w}
	req.route.Forward(req.Table).ServeHTTP(copied, r)
	if r.Context().Err() != nil {
		return
	}
	sample := req.sample(shadowed)
	if copied.body.Len() <= maxCopied && w.Header().Get("Content-Encoding") == "" {
		sample.FromBroker = copied.body.Bytes()
	}
	e.Sampler.Take(sample)
}

const maxCopied = 4 << 20

// copier keeps the start of what is written through it.
type copier struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (c *copier) Write(p []byte) (int, error) {
	if c.body.Len() <= maxCopied {
		c.body.Write(p)
	}
	return c.ResponseWriter.Write(p)
}

// Unwrap lets the reply be flushed.
func (c *copier) Unwrap() http.ResponseWriter { return c.ResponseWriter }
