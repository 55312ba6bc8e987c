package define

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Input is one place where a definition names a table or a view.
type Input struct {
	Name  pinot.TableName // as Pinot or the catalog spells it
	Table *pinot.Table    // nil for a view
	// Partial says that the name's suffix picks one half of a hybrid table.
	Partial bool
}

// Mention is a table or a view as a definition spells it.
type Mention struct {
	Name sql.TableName
	// LookedUp says that lookUp() reads it, and not a FROM.
	LookedUp bool
}

// Mentions lists all that a definition reads: first what each FROM names, and then what lookUp() does.
func Mentions(s *sql.CreateView) ([]Mention, error) {
	traits := sql.TraitsOf(s.Query)
	if traits.Hidden != nil {
		return nil, invalid("%v", traits.Hidden)
	}
	if len(traits.Tables) == 0 {
		return nil, invalid("a view must select from a table or a view")
	}
	var mentions []Mention
	for _, source := range traits.Tables {
		mentions = append(mentions, Mention{Name: source.Table})
	}
	for _, name := range traits.Lookups {
		mentions = append(mentions, Mention{Name: name, LookedUp: true})
	}
	return mentions, nil
}

// InputNames names each of some inputs once.
func InputNames(inputs []Input) []pinot.TableName {
	var names []pinot.TableName
	for _, input := range inputs {
		if !slices.Contains(names, input.Name) {
			names = append(names, input.Name)
		}
	}
	return names
}
