package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// ByName restates a query that names views so that it reads their current parts
// and declared columns. parsed is nil if the text is beyond the parser.
func ByName(text string, parsed *sql.Select, database string, multiStage bool, views []*catalog.Entry) (string, error) {
	if multiStage {
		for _, view := range views {
			if database == "" && view.Name.Database() != "" {
				return "", fmt.Errorf("the multi-stage engine needs the database header to read %s", view.Name)
			}
		}
		return withSubqueries(text, database, views), nil
	}
	script, err := sql.Parse(text)
	if err != nil {
		return "", fmt.Errorf("%w; on a view, anything but a plain SELECT needs the multi-stage engine", err)
	}
	if parsed.With != nil || parsed.From.Query != nil {
		return "", errors.New("only the multi-stage engine runs subqueries and WITH")
	}
	stored, err := onStorage(*parsed, views[0])
	var out strings.Builder
	for _, option := range script.Options {
		fmt.Fprintf(&out, "SET %v = %v; ", sql.Name(option.Name), sql.Str(option.Value))
	}
	return out.String() + stored.String(), err
}

func currentRows(view *catalog.Entry) sql.Expr {
	data := sql.Apply(sql.Eq, sql.Col(catalog.MarkerColumn), sql.Int(0))
	return sql.Apply(sql.And, pinot.InSegments(catalog.PartNames(view.Buckets...)), data)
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
	s.From, s.Where, s.Having = view.Storage.Table.Source(), sql.Apply(sql.And, currentRows(view), unqualified(s.Where)), unqualified(s.Having)
	return &s, err
}

// withSubqueries puts a subquery in the place of each name of a view.
func withSubqueries(text, database string, views []*catalog.Entry) string {
	for _, mention := range slices.Backward(sql.Mentions(text)) {
		name, _ := pinot.ResolveName(mention.Table, database)
		name, _ = name.SplitType()
		i := slices.IndexFunc(views, func(view *catalog.Entry) bool { return view.Name.Fold() == name.Fold() })
		if i < 0 {
			continue
		}
		rows := &sql.Select{Items: declared(views[i]), From: views[i].Storage.Table.With(pinot.Offline).Source(), Where: currentRows(views[i])}
		subquery := "(" + rows.String() + ")"
		if !mention.Aliased {
			subquery += " AS " + mention.Table.Name.String()
		}
		text = text[:mention.Start] + subquery + text[mention.End:]
	}
	return text
}
