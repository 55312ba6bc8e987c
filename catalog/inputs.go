package catalog

import (
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// SplitProperty set to false keeps a view that stores rows in one bucket.
const SplitProperty = "splitByTime"

// Index is a set of a view's columns that Pinot indexes.
type Index struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// HasStates reports whether the view stores states that can be merged. Otherwise it stores the
// rows that Pinot gives for its query, and its Keys are the columns that identify a row.
func (v *View) HasStates() bool { return len(v.States) > 0 }

// Inputs lists the tables and views that the definition names.
func (v *View) Inputs() []pinot.TableName {
	switch {
	case v.HasStates():
		return []pinot.TableName{v.Base}
	case v.Time != nil && !slices.Contains(v.WholeInputs, v.Base):
		return append([]pinot.TableName{v.Base}, v.WholeInputs...)
	}
	return v.WholeInputs
}

// HoldsNulls reports whether the view's rows must be read with null handling.
func (v *View) HoldsNulls() bool { return v.NullHandling || v.Nulls }

// CurrentRows is that of the view's Edition.
func (e *Entry) CurrentRows() sql.Expr { return e.Edition().CurrentRows() }

// Broken gives the error that reading the view must give while a null is in a
// column that is asserted to have none.
func (e *Entry) Broken() error {
	for _, bucket := range slices.Concat(e.Buckets, e.edition.own()) {
		if bucket.NullIn != "" {
			return fmt.Errorf("column %s of view %s has a null, against ASSERT NOT NULL; mend the data", bucket.NullIn, e.Name)
		}
	}
	return nil
}
