package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Read is a query that names views, restated for Pinot.
type Read struct {
	SQL        string
	MultiStage bool
}

// ByName restates a request that names views so that it reads their current parts and
// declared columns. The request has no Select if the text is beyond the parser.
func ByName(text string, request Request, snapshot *catalog.Snapshot, named []*catalog.Entry) (read Read, err error) {
	plain := slices.ContainsFunc(named, func(view *catalog.Entry) bool { return view.Plain })
	if read.MultiStage = request.Options.MultiStage() || plain; !read.MultiStage {
		read.SQL, err = singleStage(text, request.Select, cmp.Or(snapshot.Named(named[0].Name), named[0]))
	} else {
		read.SQL, err = Expand(text, request.Database, snapshot)
	}
	set := func(name, value string) {
		if _, given := request.Options.values[name]; !given {
			read.SQL = fmt.Sprintf("SET %s = %v; %s", name, sql.Str(value), strings.TrimPrefix(read.SQL, "\ufeff"))
		}
	}
	if plain {
		set(pinot.OptionMultiStage, "true")
	}
	for _, view := range named {
		if read.MultiStage && request.Database == "" && view.Name.Database() != "" {
			return read, fmt.Errorf("the multi-stage engine needs the database header to read %s", view.Name)
		}
	}
	if slices.ContainsFunc(Stored(snapshot, named), func(view *catalog.Entry) bool { return view.General != nil && view.HoldsNulls() }) {
		if set(pinot.OptionNullHandling, "true"); !read.MultiStage {
			set(pinot.OptionServerFinal, "false") // or a lone server's nulls arrive as zeros
		}
	}
	return read, err
}

// Stored lists the materialized views that are read when some views are named.
func Stored(snapshot *catalog.Snapshot, named []*catalog.Entry) []*catalog.Entry {
	var names []pinot.TableName
	for _, view := range named {
		names = append(names, view.Name)
	}
	_, views := snapshot.Sources(names...)
	return views
}

func singleStage(text string, parsed *sql.Select, view *catalog.Entry) (string, error) {
	script, err := sql.Parse(text)
	if err != nil {
		return "", fmt.Errorf("%w; on a view, anything but a plain SELECT needs the multi-stage engine", err)
	}
	if parsed.With != nil || parsed.From.Query != nil {
		return "", errors.New("only the multi-stage engine runs subqueries and WITH")
	}
	stored, err := onStorage(*parsed, view)
	var out strings.Builder
	for _, option := range script.Options {
		fmt.Fprintf(&out, "SET %v = %v; ", sql.Name(option.Name), sql.Str(option.Value))
	}
	return out.String() + stored.String(), err
}

// declared is what * stands for: the columns in name order, as for any table.
func declared(view *catalog.Entry) []sql.SelectItem {
	var items []sql.SelectItem
	for _, column := range view.Columns {
		items = append(items, sql.SelectItem{Expr: sql.Col(column.Name)})
	}
	slices.SortFunc(items, func(a, b sql.SelectItem) int {
		return strings.Compare(a.Expr.(*sql.Column).Name.Text, b.Expr.(*sql.Column).Name.Text)
	})
	return items
}

func onStorage(s sql.Select, view *catalog.Entry) (*sql.Select, error) {
	var err error
	unqualified := func(e sql.Expr) sql.Expr {
		return sql.Replace(e, func(e sql.Expr) sql.Expr {
			column, ok := e.(*sql.Column)
			if !ok {
				return nil
			}
			if name := column.Name.Text; strings.HasPrefix(strings.ToLower(name), catalog.HiddenPrefix) || strings.HasPrefix(name, "$") {
				err = fmt.Errorf("view %s has no column %s", view.Name, name)
			}
			return &sql.Column{Name: column.Name}
		})
	}
	items, groupBy, orderBy := s.Items, s.GroupBy, s.OrderBy
	s.Items, s.GroupBy, s.OrderBy = nil, nil, nil
	for _, item := range items {
		if _, star := item.Expr.(*sql.Star); star {
			s.Items = append(s.Items, declared(view)...)
		} else {
			s.Items = append(s.Items, sql.SelectItem{Expr: unqualified(item.Expr), Alias: item.Alias})
		}
	}
	for _, key := range groupBy {
		s.GroupBy = append(s.GroupBy, unqualified(key))
	}
	for _, item := range orderBy {
		item.Expr = unqualified(item.Expr)
		s.OrderBy = append(s.OrderBy, item)
	}
	s.From, s.Where, s.Having = view.Storage.Table.Source(), sql.Apply(sql.And, view.CurrentRows(), unqualified(s.Where)), unqualified(s.Having)
	return &s, err
}

// maxExpanded bounds a text in which plain views name each other many times over.
const maxExpanded = 16 << 20

// Expand puts a subquery in the place of each name of a view.
func Expand(text, database string, snapshot *catalog.Snapshot) (string, error) {
	for _, mention := range slices.Backward(sql.Mentions(text)) {
		name, _ := pinot.ResolveName(mention.Table, database)
		view := snapshot.Object(name)
		if view == nil {
			continue
		}
		subquery, err := subqueryFor(view, snapshot)
		if err != nil {
			return "", err
		}
		for _, inner := range sql.Mentions(subquery) {
			if mention.Hides(inner.Table) {
				return "", fmt.Errorf("view %s reads %v, which WITH hides here; give the WITH query another name", view.Name, inner.Table)
			}
		}
		if mention.Alias.Text == "" {
			subquery += " AS " + mention.Table.Name.String()
		}
		if text = text[:mention.Start] + subquery + text[mention.End:]; len(text) > maxExpanded {
			return "", fmt.Errorf("with its views written out, the query is longer than %d bytes", maxExpanded)
		}
	}
	return text, nil
}

func subqueryFor(view *catalog.Entry, snapshot *catalog.Snapshot) (string, error) {
	if !view.Plain {
		rows := &sql.Select{Items: declared(view), From: view.Storage.Table.With(pinot.Offline).Source(), Where: view.CurrentRows()}
		return sql.Parenthesized(rows.String()), nil
	}
	text, err := Expand(view.Query, view.Name.Database(), snapshot)
	if text = sql.Parenthesized(text); len(view.Columns) == 0 {
		return text, err
	}
	var names []sql.Ident
	for _, column := range view.Columns {
		names = append(names, sql.Quote(column.Name))
	}
	return fmt.Sprintf("(SELECT * FROM %s AS %v %s)", text, sql.Quote(view.Name.Bare()), sql.NameList(names)), err
}
