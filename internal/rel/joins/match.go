package joins

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// OfView binds the query of a view, if its rows are the groups of a join of whole tables.
func OfView(query string, schemas Schemas) (*Join, error) {
	definition, err := sql.ParseDefinition(query)
	if err != nil {
		return nil, err
	}
	s := definition.Query
	picksRows := s.Limited() && s.OrderBy != nil
	if s.From == nil || s.From.Join == nil || s.With != nil || s.GroupBy == nil || s.Distinct || s.Having != nil || picksRows {
		return nil, unsupported("it is not one SELECT that groups a join and keeps every group")
	}
	s.OrderBy = nil
	s.Limit = nil
	join, err := Flatten(s, schemas)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(join.Terms, join.Padded) {
		return nil, unsupported("it filters on a table that its outer join pads")
	}
	if !sql.BasicQuery(join.Filtered()) {
		return nil, unsupported("it has a subquery, a window or another clause that cannot be merged")
	}
	return join, nil
}

// Names gives the name of each output as it was written, or nothing for one that has none.
func (j *Join) Names() (names []string) {
	for _, item := range j.written.Items {
		names = append(names, NameOf(item))
	}
	return names
}

// Match says how a view's join gives the rows of a query's.
type Match struct {
	// Query is the query over the view's flat table, without the conditions that join.
	Query *sql.Select
	// Dropped are the links to the view's tables that the query does not have. They must be lossless.
	Dropped []Link
	// Narrowed are the tables that the view joins with LEFT JOIN and the query with JOIN.
	// The view's rows in which they are padded must be left out.
	Narrowed []pinot.TableName
}

func mismatch(format string, args ...any) error {
	return reason.JoinNotRewritten.Errorf(format, args...)
}

// Match compares the Join of a view with that of a query. It asks whether a link may be lossless.
func (j *Join) Match(query *Join, lossless func(Link) bool) (*Match, error) {
	match := &Match{}
	terms := query.Terms
	for _, asked := range query.Members {
		name := asked.Table.Name
		stored := j.member(name)
		switch {
		case stored == nil:
			return nil, mismatch("it does not join %s", name)
		case asked.Left && (!stored.Left || !holdsAll(asked.On, stored.On) || !holdsAll(stored.On, asked.On)):
			return nil, mismatch("it does not have the query's outer join with %s", name)
		case stored.Left && !asked.Left:
			if !holdsAll(query.Terms, stored.On) {
				return nil, mismatch("it joins %s on other conditions", name)
			}
			terms = slices.DeleteFunc(slices.Clone(terms), func(term sql.Expr) bool { return rel.IndexOf(stored.On, term) >= 0 })
			match.Narrowed = append(match.Narrowed, name)
		}
	}

	stored := j.graph(j.Terms)
	match.Dropped = stored.prune(func(links []Link) *Link {
		i := slices.IndexFunc(links, func(link Link) bool { return query.member(link.Child) == nil && lossless(link) })
		if i < 0 {
			return nil
		}
		return &links[i]
	})
	for _, extra := range stored.members {
		if query.member(extra.Table.Name) == nil {
			return nil, mismatch("it also joins %s, which may drop or repeat rows", extra.Table.Name)
		}
	}
	equal, filters := query.separate(terms)
	if !equal.equal(stored.equal) {
		return nil, mismatch("it joins on %v, and the query on %v", stored.equal, equal)
	}
	flat := *query.Query
	flat.Where = sql.Apply(sql.And, filters...)
	match.Query = &flat
	return match, nil
}

// holdsAll reports whether a list has each of some terms, in any spelling.
func holdsAll(list, terms []sql.Expr) bool {
	index := rel.NewIndex(list)
	return !slices.ContainsFunc(terms, func(term sql.Expr) bool { return index.Of(term) < 0 })
}

// Followers undoes some Leaders for the Join: it gives one of the Join's own columns for each leader that it lacks.
func (j *Join) Followers(leaders map[string]string) map[string]string {
	followers := map[string]string{}
	for name, leader := range leaders {
		own, _ := j.locate(name)
		led, _ := j.locate(leader)
		if own != nil && led == nil && (followers[leader] == "" || name < followers[leader]) {
			followers[leader] = name
		}
	}
	return followers
}
