package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/storage"
)

// restore makes the views of some tables again, and builds them. A catalog that was
// behind also takes what the labels of its own tables say, and replaces the views that differ.
func (r *Recovery) restore(ctx context.Context, tables, own []storage.Table, behind bool) error {
	if behind {
		keptUp := slices.DeleteFunc(slices.Clone(own), func(table storage.Table) bool { return table.Created == 0 })
		tables = slices.Concat(tables, keptUp)
	}
	creates, rest, altered, unreadable := readLabels(tables)
	before := r.Catalog.Snapshot()
	createErr := r.runInAnyOrder(ctx, creates, behind)
	// A catalog that is not behind keeps the views that it had, whatever the labels say.
	maps.DeleteFunc(altered, func(name pinot.TableName, _ map[string]string) bool { return !behind && before.Object(name) != nil })
	markErr := r.markAltered(ctx, altered)
	restErr := r.runInAnyOrder(ctx, rest, behind)

	var buildErr error
	for _, view := range r.Catalog.Snapshot().InOrder() {
		// The later copy has replaced parts that the old views' buckets name.
		if !view.Plain && (behind || before.View(view.ID) == nil) {
			buildErr = errors.Join(buildErr, r.run(ctx, &sql.RefreshView{Name: view.Name.AsWritten()}))
		}
	}
	return errors.Join(unreadable, createErr, markErr, restErr, buildErr)
}

// alterations has the Altered of each view's label.
type alterations map[pinot.TableName]map[string]string

// markAltered lets a later CREATE OR REPLACE keep what ALTER had set. Running the ALTER again
// would do that too, but a view that was taken out of use would then be in use for a moment.
func (r *Recovery) markAltered(ctx context.Context, altered alterations) (failures error) {
	for name, properties := range altered {
		view := r.Catalog.Snapshot().Object(name)
		if view == nil || len(properties) == 0 {
			continue
		}
		err := r.Catalog.Alter(ctx, view.ID, func(view *catalog.View) error {
			define.MarkAltered(view, properties)
			return nil
		})
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("record what ALTER had set in view %s: %w", view.Name, err))
		}
	}
	return failures
}

// readLabels gives one CREATE for each view, and the statements for indexes, pauses and
// sinks. Where several tables are of one view, as during a replacement, the newest counts.
func readLabels(tables []storage.Table) (creates, rest []sql.Statement, altered alterations, unreadable error) {
	tables = slices.Clone(tables)
	slices.SortStableFunc(tables, func(a, b storage.Table) int { return cmp.Compare(b.Created, a.Created) })
	seen := map[pinot.TableName]bool{}
	altered = alterations{}
	for _, table := range tables {
		statements, err := parseLabel(table.Label)
		if err != nil {
			unreadable = errors.Join(unreadable, fmt.Errorf("cannot read the label of table %s: %w", table.Name, err))
			continue
		}
		name := nameOf(statements[0].(*sql.CreateView))
		if seen[name] {
			continue
		}
		altered[name] = table.Altered
		for _, parsed := range statements {
			switch s := parsed.(type) {
			case *sql.CreateView:
				if !seen[nameOf(s)] {
					creates = append(creates, s)
				}
				seen[nameOf(s)] = true
			case *sql.CreateIndex:
				s.IfNotExists = true
				rest = append(rest, s)
			case *sql.CreateSink:
				s.IfNotExists = true
				rest = append(rest, s)
			case *sql.PauseView:
				rest = append(rest, s)
			}
		}
	}
	return creates, rest, altered, unreadable
}

// parseLabel gives a label's statements. The first is a CreateView.
func parseLabel(label catalog.Label) ([]sql.Statement, error) {
	var statements []sql.Statement
	for _, text := range append([]string{label.Create}, label.Related...) {
		script, err := sql.Parse(text)
		if err != nil {
			return nil, err
		}
		statements = append(statements, script.Statement)
	}
	if _, creates := statements[0].(*sql.CreateView); !creates {
		return nil, errors.New("it does not create a view")
	}
	return statements, nil
}

func nameOf(create *sql.CreateView) pinot.TableName {
	name, _ := pinot.ResolveName(create.Name, "") // a bad name fails when its statement runs
	return name.Fold()
}

// runInAnyOrder tries the statements that failed again, for as long as any succeeds,
// since one may need the view that a later one makes.
func (r *Recovery) runInAnyOrder(ctx context.Context, statements []sql.Statement, replace bool) error {
	for {
		var failed []sql.Statement
		var failures error
		for _, parsed := range statements {
			if create, ok := parsed.(*sql.CreateView); ok && !r.isNeeded(create, replace) {
				continue
			}
			if err := r.run(ctx, parsed); err != nil {
				failed = append(failed, parsed)
				failures = errors.Join(failures, err)
			}
		}
		if len(failed) == 0 || len(failed) == len(statements) {
			return failures
		}
		statements = failed
	}
}

// isNeeded reports whether a CREATE is needed, and lets it replace a view that differs.
func (r *Recovery) isNeeded(create *sql.CreateView, replace bool) bool {
	create.OrReplace = false
	existing := r.Catalog.Snapshot().Object(nameOf(create))
	if existing != nil && define.Statement(existing.View) == create.String()+";" {
		return false
	}
	create.OrReplace = existing != nil && replace
	create.DiscardHistory = create.OrReplace && r.DiscardHistory
	return true
}

func (r *Recovery) run(ctx context.Context, parsed sql.Statement) error {
	result, err := r.Statements.Run(ctx, statement.Request{SQL: parsed.String(), Caller: r.Caller, From: "decant recover", ByDecant: true})
	if err != nil {
		return fmt.Errorf("this statement failed: %w\n%s", err, parsed)
	}
	r.say("%s", result.Reply.Message)
	return nil
}
