package catalog

import (
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// General describes a definition that is more than one mergeable aggregation: Pinot
// runs it as it was written, and Decant stores the rows. Such a view has no States,
// its Keys are the columns that identify a row, and it is read only by name.
type General struct {
	// Inputs are the tables and views that the query names. The one that Time
	// divides is among them only if the query names it a second time.
	Inputs     []pinot.TableName `json:"inputs"`
	MultiStage bool              `json:"multiStage,omitempty"`
	// Nulls says that the rows may hold nulls, which only null handling reads back.
	Nulls bool `json:"nulls,omitempty"`
	// Outputs are the names and types that a plain view had when it was made.
	Outputs []Column `json:"outputs,omitempty"`
	// Alias qualifies the columns of the table that Time divides.
	Alias string `json:"alias,omitempty"`
	// Why explains how the view is divided into buckets.
	Why string `json:"why,omitempty"`
}

// SplitProperty set to false keeps a general view in one bucket.
const SplitProperty = "splitByTime"

// Index is a set of a view's columns that Pinot indexes.
type Index struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// Inputs lists the tables and views that the definition names.
func (v *View) Inputs() []pinot.TableName {
	switch {
	case v.General == nil:
		return []pinot.TableName{v.Base}
	case v.Time != nil && !slices.Contains(v.General.Inputs, v.Base):
		return append([]pinot.TableName{v.Base}, v.General.Inputs...)
	}
	return v.General.Inputs
}

// HoldsNulls reports whether the view's rows must be read with null handling.
func (v *View) HoldsNulls() bool { return v.NullHandling || v.General != nil && v.General.Nulls }

// CurrentRows is the filter that keeps the view's rows in its storage table.
func (e *Entry) CurrentRows() sql.Expr {
	return sql.Apply(sql.And, pinot.InSegments(PartNames(e.Buckets...)), CountedRows(e.Parts()...))
}

// Broken gives the error that reading the view must give while a null is in a
// column that is asserted to have none.
func (e *Entry) Broken() error {
	for _, bucket := range e.Buckets {
		if bucket.NullIn != "" {
			return fmt.Errorf("column %s of view %s has a null, against ASSERT NOT NULL; mend the data", bucket.NullIn, e.Name)
		}
	}
	return nil
}
