package broker

import (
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
func (e *Endpoint) keepNames(req *request, script *sql.Script, snapshot *catalog.Snapshot, view *catalog.Entry) (rewrite.Request, error) {
	request := req.forPlanning()
	request.Select = script.Query()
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
	names, err := e.askNames(req, &sql.Script{Options: script.Options, Statement: &unnamed}, snapshot, view)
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
func (e *Endpoint) askNames(req *request, script *sql.Script, snapshot *catalog.Snapshot, view *catalog.Entry) ([]string, error) {
	request, empty := req.forPlanning(), []*catalog.Entry{{View: view.View}}
	request.Select = script.Query()
	restated, err := rewrite.ReadByName(req.Context(), script, request, snapshot, empty)
	if err != nil {
		return nil, nil //nolint:nilerr // restating the query itself gives the same error
	}
	reply, err := e.newStoredRead(req, restated, empty).open()
	if err != nil {
		return nil, err
	}
	defer reply.close()
	var table struct{ DataSchema pinot.DataSchema }
	if reply.answers() && json.Unmarshal(reply.fields[tableField], &table) != nil {
		return nil, errors.New("the broker does not name the query's columns")
	}
	return table.DataSchema.Names, nil
}
