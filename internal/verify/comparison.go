package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"decant/broker"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

// comparison is one query, answered both ways.
type comparison struct {
	sql                   string
	plan                  *plan.Plan
	fromViews, fromBroker *answers.Reply

	convicting standard // by which a difference proves the view wrong
	fault      error    // the difference by that standard, if there is one
}

func (c *comparison) difference(by standard) error {
	return diff(c.plan.Program(), c.fromViews, c.fromBroker, by)
}

const optionView = "materializedView"

// optionsOf gathers a sample's options, less those that name the request or a view.
func optionsOf(sample broker.Sample) pinot.Options {
	options := pinot.Options{}
	for pair := range strings.SplitSeq(sample.QueryOptions, ";") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			options[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	script, _ := sql.Parse(sample.SQL) // it was planned
	for _, option := range script.Options {
		options[option.Name] = option.Value
	}
	maps.DeleteFunc(options, func(name, _ string) bool {
		return strings.EqualFold(name, pinot.OptionClientID) || strings.EqualFold(name, optionView) ||
			strings.EqualFold(name, optionRewrite) || strings.EqualFold(name, pinot.OptionMultiStage)
	})
	if sample.Request.Options.MultiStage() {
		options[pinot.OptionMultiStage] = "true"
	}
	return options
}

const optionRewrite = "enableMaterializedViewRewrite"

// answerBothWays gets the answers that a sample lacks, both with the caller's rights.
func (v *Verifier) answerBothWays(ctx context.Context, sample broker.Sample, client *pinot.Client, asked *sql.Select, options pinot.Options) (*comparison, error) {
	c := &comparison{sql: asked.String(), plan: sample.Plan, convicting: standard{upTo: summed}}
	var err error
	if sample.FromViews == nil {
		sample.FromViews, err = v.Queries.Rerun(ctx, sample)
		if err != nil {
			return nil, fmt.Errorf("run the plan: %w", err)
		}
	}
	c.fromViews, err = decode(sample.FromViews)
	if err != nil {
		return nil, err
	}
	if sample.FromBroker == nil {
		options = options.With(optionRewrite, "false") // Pinot's own views may serve stale buckets
		sample.FromBroker, err = ask(ctx, client.As(sample.Caller), pinot.Query{Table: c.plan.Table, SQL: c.sql, Options: options})
		if err != nil {
			return nil, fmt.Errorf("ask the broker: %w", err)
		}
	}
	c.fromBroker, err = decode(sample.FromBroker)
	return c, err
}

// maxReply is the most of a broker's reply that is read. A longer one fails to decode.
const maxReply = 64 << 20

func ask(ctx context.Context, client *pinot.Client, query pinot.Query) ([]byte, error) {
	if err := client.AwaitQuota(ctx, query.Table); err != nil {
		return nil, err
	}
	response, err := client.Ask(ctx, query.Table, "/query/sql", nil, map[string]json.RawMessage{
		"sql":          pinot.Text(query.SQL).AppendJSON(nil, pinot.String),
		"queryOptions": pinot.Text(query.Options.String()).AppendJSON(nil, pinot.String),
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(io.LimitReader(response.Body, maxReply))
}

// decode fails unless a reply is the whole answer over all the rows.
func decode(body []byte) (*answers.Reply, error) {
	var reply struct {
		answers.Reply
		NumServersQueried, NumServersResponded                                 int
		PartialResult, NumGroupsLimitReached, GroupsTrimmed, RLSFiltersApplied bool
	}
	reply.Status = http.StatusOK // any other comes with no columns
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	err := errors.Join(decoder.Decode(&reply), reply.Err())
	switch {
	case err != nil:
		return nil, err
	case len(reply.ResultTable.DataSchema.ColumnNames) == 0:
		return nil, errors.New("the broker's reply has no result")
	case reply.PartialResult || reply.NumGroupsLimitReached || reply.GroupsTrimmed || reply.RLSFiltersApplied || reply.NumServersResponded < reply.NumServersQueried:
		return nil, errors.New("the broker's answer leaves something out")
	}
	return &reply.Reply, nil
}
