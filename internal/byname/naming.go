package byname

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// keepNames gives aliases to the outputs of a single-stage query that would otherwise be
// named after how a column is restored from storage. Pinot says what their names are,
// when it is asked the query on none of the view's parts.
func (r *Reader) keepNames(ctx context.Context, read *Read) (rewrite.Request, error) {
	view := read.Snapshot.View(read.Named[0].ID)
	request := read.Request
	request.Select = read.Script.Query()
	if request.Options.MultiStage() || view.Plain {
		return request, nil
	}
	losesName := func(item sql.SelectItem) bool { return rewrite.LosesName(item, view) }
	if !slices.ContainsFunc(request.Select.Items, losesName) {
		return request, nil
	}
	// A * has no one name. Any other output stays, since later clauses may refer to it.
	isStar := func(item sql.SelectItem) bool {
		_, star := item.Expr.(*sql.Star)
		return star
	}
	unnamed := *request.Select
	unnamed.Items = slices.DeleteFunc(slices.Clone(request.Select.Items), isStar)
	names, err := r.askNames(ctx, read, &unnamed)
	if err != nil || len(names) != len(unnamed.Items) { // the query itself then shows what Pinot has against it
		return request, err
	}
	aliased := *request.Select
	aliased.Items = slices.Clone(aliased.Items)
	for i, item := range aliased.Items {
		if isStar(item) {
			continue
		}
		if losesName(item) {
			aliased.Items[i].Alias = sql.Quote(names[0])
		}
		names = names[1:]
	}
	request.Select = &aliased
	return request, nil
}

// askNames gives none if Pinot refuses the query.
func (r *Reader) askNames(ctx context.Context, read *Read, query *sql.Select) ([]string, error) {
	request := read.Request
	request.Select = query
	script := &sql.Script{Options: read.Script.Options, Statement: query}
	empty := &catalog.Entry{View: read.Named[0].View, LastPass: read.Named[0].LastPass}
	delegate, err := rewrite.ReadByName(ctx, script, request, read.Snapshot.With(empty), []*catalog.Entry{empty})
	if err != nil {
		return nil, nil //nolint:nilerr // restating the query itself gives the same error
	}
	reply, err := r.Open(ctx, read, delegate)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	var table struct{ DataSchema pinot.DataSchema }
	if reply.Answers() && json.Unmarshal(reply.Fields[pinot.TableField], &table) != nil {
		return nil, errors.New("the broker does not name the query's columns")
	}
	return table.DataSchema.Names, nil
}
