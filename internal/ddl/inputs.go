package ddl

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// input is one place where a definition names a table or a view.
type input struct {
	name  pinot.TableName // as Pinot or the catalog spells it
	table *pinot.Table    // nil for a view
	// partial says that the name's suffix picks one half of a hybrid table.
	partial bool
}

// inputs finds all that a definition reads, if the caller may read it too. It gives one
// for each of the query's sql.Traits.Tables, in that order, and then one for each lookUp.
func (x *Executor) inputs(ctx context.Context, request Request, text string, view pinot.TableName) ([]input, error) {
	definition, err := sql.ParseDefinition(text)
	if err != nil {
		return nil, invalid("%v", err)
	}
	traits := sql.TraitsOf(definition.Query)
	if traits.Hidden != nil {
		return nil, invalid("%v", traits.Hidden)
	}
	if len(traits.Tables) == 0 {
		return nil, invalid("a view must select from a table or a view")
	}
	var names []sql.TableName
	for _, mention := range traits.Tables {
		names = append(names, mention.Table)
	}
	var inputs []input
	for i, name := range append(names, traits.Lookups...) {
		written, err := pinot.ResolveName(name, cmp.Or(request.Database, view.Database()))
		if err != nil {
			return nil, invalid("%v", err)
		}
		in, err := x.input(ctx, request.Caller, written, view)
		if err != nil {
			return nil, err
		}
		if lookedUp := i >= len(traits.Tables); lookedUp && in.table == nil {
			return nil, invalid("lookUp reads only dimension tables, and %s is a view; join it", in.name)
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func (x *Executor) input(ctx context.Context, caller pinot.Identity, written, view pinot.TableName) (input, error) {
	snapshot := x.Catalog.Snapshot()
	if read := snapshot.Object(written); read != nil {
		return input{name: read.Name}, x.forEachBase(ctx, caller, read, x.mayRead)
	}
	bare, half := written.SplitType()
	name, err := x.tableNamed(ctx, bare)
	if err != nil {
		return input{}, refuse(http.StatusServiceUnavailable, "cannot list Pinot's tables: %v", err)
	}
	if err := x.mayRead(ctx, caller, cmp.Or(name, bare)); err != nil {
		return input{}, err
	}
	switch {
	case catalog.NamesStorage(string(written)):
		return input{}, invalid("%s stores a view; name the view", written)
	case name == "" && bare.Fold() == view.Fold():
		return input{}, invalid("%v", catalog.ErrCycle)
	case name == "":
		return input{}, invalid("table %s does not exist; check its spelling and its database", bare)
	}
	table, err := x.Client.Table(ctx, name)
	if err != nil {
		return input{}, err
	}
	if half != "" && !table.Has(half) {
		return input{}, invalid("table %s has no %s half; leave out the suffix", name, half)
	}
	return input{name: name, table: table, partial: half != "" && table.Hybrid()}, nil
}

func inputNames(inputs []input) []pinot.TableName {
	var names []pinot.TableName
	for _, in := range inputs {
		if !slices.Contains(names, in.name) {
			names = append(names, in.name)
		}
	}
	return names
}
