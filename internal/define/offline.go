package define

import (
	"context"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Offline is the Prober that never asks Pinot. It serves to see what a view that stores
// states would be like, without making it.
type Offline struct {
	// TypeOf guesses the type of a key that is not a plain column.
	TypeOf func(key sql.Expr) pinot.DataType
}

// KeyTypes guesses.
func (o Offline) KeyTypes(_ context.Context, _ pinot.TableName, keys []sql.Expr) ([]pinot.DataType, error) {
	types := make([]pinot.DataType, len(keys))
	for i, key := range keys {
		types[i] = o.TypeOf(key)
	}
	return types, nil
}

// CheckStates takes it that Pinot can compute them.
func (Offline) CheckStates(context.Context, *catalog.View) error { return nil }

var errOffline = refusal.Unavailable.Errorf("a view that stores rows cannot be compiled without Pinot")

// Outputs fails.
func (Offline) Outputs(context.Context, *catalog.View, Target) (pinot.DataSchema, error) {
	return pinot.DataSchema{}, errOffline
}

// Rows fails.
func (Offline) Rows(context.Context, pinot.TableName) (int64, error) { return 0, errOffline }
