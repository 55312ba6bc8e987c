// Package trial answers one query from views and from the base table, and compares the times and the rows.
//
// Both answers take the way that a dashboard's would: one through the port for queries, the other straight
// from a broker. Neither counts as traffic. Unlike package verify, a trial proves nothing and quarantines no view.
package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"decant/broker"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
	"decant/internal/verify"
	"decant/internal/verify/answers"
	"decant/rewrite"
)

// Query is the body of a request to a broker.
type Query struct {
	SQL     string `json:"sql"`
	Options string `json:"queryOptions,omitempty"`
}

// Side is one way of answering.
type Side struct {
	// Took is the median of the rounds.
	Took    time.Duration `json:"tookNanos"`
	Scanned int64         `json:"scanned"`
	// Partial says that the reply was marked as lacking rows or groups.
	Partial bool `json:"partial"`

	reply *answers.Reply
	times []time.Duration
}

// Result is the outcome of a trial.
type Result struct {
	Request rewrite.Request `json:"-"`
	Rounds  int             `json:"rounds"`
	Views   Side            `json:"views"`
	Base    Side            `json:"base"`
	Columns []string        `json:"names"`
	Difference
}

const (
	// A trial has up to mostRounds, and starts no other once it has taken enoughTime.
	mostRounds = 5
	enoughTime = 3 * time.Second
	// maxReply is the longest reply that is compared.
	maxReply = 64 << 20
)

// Run tries a query with the rights and the database that a request's headers give. Its errors are refusals.
func Run(ctx context.Context, queries *broker.Endpoint, query Query, header http.Header) (*Result, error) {
	script, err := sql.Parse(query.SQL)
	if err != nil {
		return nil, refusal.Invalid.Errorf("cannot compare a query that Decant cannot read: %v", err)
	}
	if _, isQuery := script.Statement.(*sql.Select); !isQuery {
		return nil, refusal.Invalid.Errorf("only a SELECT can be compared")
	}
	t := newTrial(queries, query, header)
	began := queries.Now()
	for round := 0; round < mostRounds && (round == 0 || queries.Now().Sub(began) < enoughTime); round++ {
		if err := t.round(ctx); err != nil {
			return nil, err
		}
	}
	result := &t.result
	if result.Rounds == 0 {
		return nil, refusal.Conflict.Errorf("no view answers the query now (%s), so there is nothing to compare", cmp.Or(t.forwarded, "it names a view"))
	}
	result.Request = t.hit.Request
	result.Views.Took, result.Base.Took = median(result.Views.times), median(result.Base.times)
	result.Columns = result.Base.reply.ResultTable.DataSchema.ColumnNames
	result.Difference = compare(result.Views.reply, result.Base.reply, func(column int) bool { return verify.Approximate(t.hit.Plan, column) })
	return result, nil
}

type trial struct {
	queries *broker.Endpoint
	body    []byte
	header  http.Header

	latest    broker.Outcome
	hit       broker.Outcome // the latest that a view answered
	forwarded string         // why the latest of the others was not
	result    Result
}

// newTrial makes a copy of the endpoint that tells nobody but the trial of its queries.
func newTrial(queries *broker.Endpoint, query Query, header http.Header) *trial {
	t := &trial{header: http.Header(access.Caller(header))}
	t.header.Set("Content-Type", "application/json")
	if database := header.Get(pinot.DatabaseHeader); database != "" {
		t.header.Set(pinot.DatabaseHeader, database)
	}
	t.body, _ = json.Marshal(query) // strings always marshal
	config := queries.Config
	config.Observers, config.Sampler, config.ReadByName = []broker.Observer{func(outcome broker.Outcome) { t.latest = outcome }}, nil, nil
	t.queries = broker.New(config)
	return t
}

// round asks the broker only for a query that a view has answered, and that has thus passed every guard.
func (t *trial) round(ctx context.Context) error {
	t.latest = broker.Outcome{}
	fromViews, err := t.ask(ctx, t.queries.Query(broker.Route{Forward: t.toBroker}))
	if err != nil {
		return err
	}
	if t.latest.Plan == nil {
		t.forwarded = fromViews.reply.Result()
		return nil
	}
	t.hit = t.latest
	fromBase, err := t.ask(ctx, t.toBroker(t.hit.Table))
	if err != nil {
		return err
	}
	fromViews.times = append(t.result.Views.times, fromViews.Took) //nolint:gocritic // it takes the place of the result below
	fromBase.times = append(t.result.Base.times, fromBase.Took)    //nolint:gocritic // likewise
	t.result.Views, t.result.Base = fromViews, fromBase
	t.result.Rounds++
	return nil
}

func (t *trial) toBroker(table pinot.TableName) http.Handler {
	return t.queries.QueryProxy(table, func(r *http.Request) (*http.Response, error) { return t.queries.Client.ToBroker(r, table) })
}

func (t *trial) ask(ctx context.Context, handler http.Handler) (Side, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/query/sql", bytes.NewReader(t.body))
	if err != nil {
		return Side{}, err
	}
	request.Header = t.header.Clone()
	got := &recorder{header: http.Header{}, status: http.StatusOK}
	began := t.queries.Now()
	handler.ServeHTTP(got, request)
	side := Side{Took: t.queries.Now().Sub(began)}
	if err := side.read(got); err != nil {
		return Side{}, refusal.Invalid.Errorf("cannot compare: %v", err)
	}
	return side, nil
}

func (s *Side) read(got *recorder) error {
	if got.body.Len() > maxReply {
		return fmt.Errorf("the reply is over %d MiB; add a LIMIT", maxReply>>20)
	}
	var reply struct {
		answers.Reply
		PartialResult, NumGroupsLimitReached bool
	}
	reply.Status, reply.Header, reply.Body = got.status, got.header, got.body.Bytes()
	decoder := json.NewDecoder(bytes.NewReader(reply.Body))
	decoder.UseNumber()
	decoded := decoder.Decode(&reply)
	s.reply, s.Scanned, s.Partial = &reply.Reply, reply.NumDocsScanned, reply.PartialResult || reply.NumGroupsLimitReached
	if errors.Is(decoded, io.EOF) {
		decoded = errors.New("the reply is empty")
	}
	return cmp.Or(reply.Err(), decoded)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)-1)/2]
}

// recorder keeps a reply, or the start of one that is too long.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) Write(p []byte) (int, error) {
	if r.body.Len() <= maxReply {
		r.body.Write(p)
	}
	return len(p), nil
}
