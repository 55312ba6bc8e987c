package pinot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/internal/sql"
)

// Options are query options, by their names as Pinot spells them.
type Options map[string]string

// The query options that Decant sets or reads.
const (
	OptionMultiStage   = "useMultistageEngine"
	OptionNullHandling = "enableNullHandling"
	OptionTimeout      = "timeoutMs"
	OptionGroupLimit   = "numGroupsLimit"
	OptionServerFinal  = "serverReturnFinalResult"
	OptionClientID     = "clientQueryId"
)

// With is a copy of o with one option set.
func (o Options) With(name, value string) Options {
	with := Options{}
	maps.Copy(with, o)
	with[name] = value
	return with
}

// String is the form of a request's queryOptions field.
func (o Options) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(o)) {
		pairs = append(pairs, name+"="+o[name])
	}
	return strings.Join(pairs, ";")
}

// Query is one question for a broker.
type Query struct {
	Table   TableName // picks the broker and the database
	SQL     string
	Options Options
	Alone   bool // see AwaitTurn
	// Constant says that the query reads no table, and so is outside the table's quota.
	Constant bool
	// Awaited says that a caller waits for the reply, so the query does not wait for a lull.
	Awaited bool
	// Probe says that the query asks about the table and not its rows. See DespiteUnavailable.
	Probe bool
	// Meter, if set, is charged for the reply as that arrives.
	Meter Meter
}

// NoRows is a filter that matches nothing, yet reaches the servers and leaves a
// reply's column types right, which 1 = 0 does not.
var NoRows = sql.Apply(sql.Lt, DocID, sql.Int(0))

// FirstRows is a filter that matches at most one row of each segment.
var FirstRows = sql.Apply(sql.Eq, DocID, sql.Int(0))

// DocID is the virtual column that numbers a segment's rows.
var DocID = &sql.Column{Name: sql.Ident{Text: "$docId"}}

// SegmentName is the virtual column that names a row's segment.
var SegmentName = &sql.Column{Name: sql.Ident{Text: "$segmentName"}}

// EmptyQuery reads nothing, and succeeds when the table may be read.
func EmptyQuery(table TableName) Query {
	return Query{Table: table, SQL: fmt.Sprintf("SELECT COUNT(*) FROM %v WHERE %v", table.SQL(), NoRows), Probe: true}
}

// ConstantQuery has one of a table's brokers compute a SELECT with no FROM.
func ConstantQuery(table TableName, constants *sql.Select, multiStage bool) Query {
	options := Options{OptionMultiStage: strconv.FormatBool(multiStage), OptionNullHandling: "false"}
	return Query{Table: table, SQL: constants.String(), Options: options, Constant: true}
}

// Ask posts a request's fields to a broker's query route, and leaves the reply to the caller.
func (c *Client) Ask(ctx context.Context, table TableName, path string, parameters url.Values, fields map[string]json.RawMessage) (*http.Response, error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	to := route{path: path, query: parameters, database: table.Database()}
	request, err := c.newRequest(ctx, http.MethodPost, to, "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header["Idempotency-Key"] = nil // lets net/http resend on a connection that had gone stale
	return c.ToBroker(request, table)
}

// Query runs a query, and fails unless the reply is whole.
func (c *Client) Query(ctx context.Context, query Query) (*Result, error) {
	if query.Alone {
		done, err := c.AwaitTurn(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	for range triesForOneBroker {
		result, err := c.queryWithinQuota(ctx, query)
		if err != nil || acceptsBroker(ctx, result.BrokerID) {
			return result, err
		}
	}
	return nil, ErrOtherBroker
}

func (c *Client) queryOnce(ctx context.Context, query Query) (*Result, error) {
	fields := map[string]json.RawMessage{"sql": Text(query.SQL).AppendJSON(nil, String)}
	if options := c.upserts.options(query); len(options) > 0 {
		fields["queryOptions"] = Text(options.String()).AppendJSON(nil, String)
	}
	response, err := c.Ask(ctx, query.Table, "/query/sql", nil, fields)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusTooManyRequests {
		return nil, ErrOverQuota
	}
	body := &meteredBody{ReadCloser: response.Body, meter: query.Meter}
	response.Body = body
	var r reply
	if err := readReply(response, &r); err != nil {
		return nil, err
	}
	if query.Probe || despiteUnavailable(ctx) {
		r.excuseUnavailable()
	}
	if err := r.failure(); err != nil {
		return nil, err
	}
	r.Size = body.charged
	return &r.Result, nil
}

// Select runs a query that returns no TIMESTAMP column, and decodes its rows.
func (c *Client) Select(ctx context.Context, query Query) ([][]Value, error) {
	result, err := c.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	return result.Rows(Zone{})
}

// Count counts a table's rows that satisfy a filter.
func (c *Client) Count(ctx context.Context, table TableName, where sql.Expr) (int64, error) {
	return c.count(ctx, table, where, Options{OptionNullHandling: "false"})
}

// CountSegments counts those of some segments that the broker reads, and that have a
// row, be it one that an upsert has superseded.
func (c *Client) CountSegments(ctx context.Context, table TableName, names []string) (int64, error) {
	return c.countSegments(ctx, table, names, Options{OptionNullHandling: "false"})
}

func (c *Client) countSegments(ctx context.Context, table TableName, names []string, options Options) (int64, error) {
	return c.count(ctx, table, sql.Apply(sql.And, InSegments(names), FirstRows), options.With("skipUpsert", "true"))
}

func (c *Client) count(ctx context.Context, table TableName, where sql.Expr, options Options) (int64, error) {
	query := &sql.Select{Items: []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}}, From: table.Source(), Where: where}
	rows, err := c.Select(ctx, Query{Table: table, SQL: query.String(), Options: options})
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0][0].Int(), nil
}

// InSegments is the filter that keeps the rows of the named segments.
func InSegments(names []string) sql.Expr {
	if len(names) == 0 {
		return NoRows
	}
	args := []sql.Expr{SegmentName}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		args = append(args, sql.Str(name))
	}
	return sql.Apply(sql.In, args...)
}

// DefaultTimeout is how long a broker gives a query that sets no timeoutMs.
const DefaultTimeout = 10 * time.Second
