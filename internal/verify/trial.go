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

// trial is one query, answered both ways.
type trial struct {
	sql                   string
	plan                  *plan.Plan
	fromViews, fromBroker *answers.Reply

	proof standard // by which a difference convicts
	found error    // such a difference
}

func (t *trial) difference(by standard) error {
	return diff(t.plan.Program(), t.fromViews, t.fromBroker, by)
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

// complete gets the answers that a sample lacks, both with the caller's rights.
func (v *Verifier) complete(ctx context.Context, sample broker.Sample, client *pinot.Client, asked *sql.Select, options pinot.Options) (*trial, error) {
	t := &trial{sql: asked.String(), plan: sample.Plan, proof: standard{upTo: summed}}
	var err error
	if sample.FromViews == nil {
		if sample.FromViews, err = v.Queries.Rerun(ctx, sample); err != nil {
			return nil, fmt.Errorf("run the plan: %w", err)
		}
	}
	if t.fromViews, err = decode(sample.FromViews); err != nil {
		return nil, err
	}
	if sample.FromBroker == nil {
		options = options.With(optionRewrite, "false") // Pinot's own views may serve stale buckets
		if sample.FromBroker, err = ask(ctx, client.As(sample.Caller), pinot.Query{Table: t.plan.Table, SQL: t.sql, Options: options}); err != nil {
			return nil, fmt.Errorf("ask the broker: %w", err)
		}
	}
	t.fromBroker, err = decode(sample.FromBroker)
	return t, err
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
	switch err := errors.Join(decoder.Decode(&reply), reply.Err()); {
	case err != nil:
		return nil, err
	case len(reply.ResultTable.DataSchema.ColumnNames) == 0:
		return nil, errors.New("the broker's reply has no result")
	case reply.PartialResult || reply.NumGroupsLimitReached || reply.GroupsTrimmed || reply.RLSFiltersApplied || reply.NumServersResponded < reply.NumServersQueried:
		return nil, errors.New("the broker's answer leaves something out")
	}
	return &reply.Reply, nil
}
