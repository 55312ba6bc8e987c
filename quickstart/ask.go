package quickstart

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"decant/internal/console"
	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

func (d *demo) header() http.Header {
	if d.cluster.Authorization == "" {
		return nil
	}
	return http.Header{"Authorization": {d.cluster.Authorization}}
}

func (d *demo) console() *console.Client { return console.NewClient(d.decant.AdminURL, d.header()) }

func (d *demo) execute(ctx context.Context, statement string) error {
	return d.unhurried(ctx, func(ctx context.Context) error {
		_, err := d.console().Execute(ctx, statement, d.Out)
		return err
	})
}

func (d *demo) refresh(ctx context.Context, view string) error {
	_, err := d.console().Execute(ctx, "REFRESH MATERIALIZED VIEW "+view, d.Out)
	return err
}

// toBroker sends any request to a broker of one table.
type toBroker struct {
	client *pinot.Client
	table  pinot.TableName
}

func (b toBroker) RoundTrip(request *http.Request) (*http.Response, error) {
	return b.client.ToBroker(request, b.table)
}

func (d *demo) askPinot(ctx context.Context, table pinot.TableName, query string) (*answers.Reply, error) {
	client := &http.Client{Transport: toBroker{d.client, table}}
	return answers.Ask(ctx, client, "http://broker/query/sql", answers.Query{SQL: query, Header: d.header()})
}

func (d *demo) askDecant(ctx context.Context, query string) (*answers.Reply, error) {
	return answers.Ask(ctx, http.DefaultClient, d.decant.QueryURL+"/query/sql", answers.Query{SQL: query, Header: d.header()})
}

// pair is the two replies to one query.
type pair struct{ pinot, decant *answers.Reply }

func (d *demo) askBoth(ctx context.Context, table pinot.TableName, query string) (p pair, err error) {
	p.pinot, err = d.askPinot(ctx, table, query)
	if err != nil {
		return p, err
	}
	p.decant, err = d.askDecant(ctx, query)
	return p, err
}

// check fails unless there are two equal answers.
func (p pair) check(mustUseView bool) error {
	if err := p.pinot.Err(); err != nil {
		return fmt.Errorf("the query failed on Pinot: %w", err)
	}
	if err := answers.Diff(p.decant, p.pinot, answers.Tolerance{}); err != nil {
		return fmt.Errorf("the answer through Decant (%s) differs from Pinot's: %w", p.decant.Result(), err)
	}
	if mustUseView && !p.decant.Rewritten() {
		return fmt.Errorf("the query was not answered from the view: %s", p.decant.Result())
	}
	return nil
}

// whole reads a column of an answer's first row; it is 0 if there is none.
func whole(reply *answers.Reply, column int) int64 {
	if len(reply.ResultTable.Rows) == 0 {
		return 0
	}
	number, _ := reply.ResultTable.Rows[0][column].(json.Number)
	value, _ := number.Float64() // a sum is a double, such as 1.5E7
	return int64(value)
}

func cell(reply *answers.Reply, column int) string { return thousands(whole(reply, column)) }

// thousands writes a count with commas.
func thousands[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
