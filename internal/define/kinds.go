package define

import (
	"context"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// The checks in this file find the views whose states could not be built rightly. Those store rows.

// checkArrayKeys allows one multi-value column among the keys.
func (c *compiler) checkArrayKeys() error {
	key := c.view.ArrayKey()
	for _, e := range c.view.KeyExprs() {
		column, plain := aggregate.WithoutAsValues(e).(*sql.Column)
		if plain && slices.Contains(c.view.Arrays, column.Name.Text) && !key.Is(e) {
			return unmergeable{invalid("groups can be merged by one multi-value column, written with no ARRAY_TO_MV, and not by %v", e)}
		}
	}
	switch {
	case key.Column == "":
		return nil
	case key.Spreads() == nil:
		return unmergeable{invalid("the multi-value key %s is of type %s, and not a string or a number", key.Column, key.Type)}
	case c.view.NullHandling:
		return unmergeable{invalid("Pinot has no null handling for the multi-value key %s", key.Column)}
	case c.base.Upsert():
		return errSeveralQueries
	}
	return nil
}

var errSeveralQueries = unmergeable{invalid("its states need several queries, and an upsert table may move a row between two of them")}

func (c *compiler) checkKinds(ctx context.Context) error {
	var collected []sql.Expr
	for _, state := range c.program.States {
		facts := state.Kind.Facts()
		if facts.Foreign && c.target.Settings.Release.Has(quirk.RunsOnlySimpleJoins) {
			return unmergeable{invalid("only a later multi-stage engine than that of Pinot %v can merge the sketch of %v", c.target.Settings.Release, state.Arg)}
		}
		if facts.ByValue {
			collected = append(collected, state.Arg)
		}
	}
	replaceable := slices.IndexFunc(c.program.Measures, (*aggregate.Measure).MayBeReplaced)
	approximates := slices.ContainsFunc(c.base.Configs, func(config pinot.TableConfig) bool { return config.Query.Approximate })
	switch {
	case collected == nil:
		return nil
	case c.base.Upsert():
		return errSeveralQueries
	case replaceable >= 0 && (approximates || !c.target.Settings.ExactDistinct):
		return unmergeable{invalid("Pinot is set to compute %v in another way", c.program.Measures[replaceable].Call)}
	}
	types, err := c.keyTypes(ctx, collected)
	if err != nil {
		return unmergeableIfInvalid(err)
	}
	for i, e := range collected {
		// A timestamp's text is ambiguous, and a decimal has several.
		if types[i] == pinot.Timestamp || types[i] == pinot.BigDecimal {
			return unmergeable{invalid("the values of the %s %v cannot be listed exactly; CAST them to LONG or STRING", types[i], e)}
		}
	}
	return nil
}

func unmergeableIfInvalid(err error) error {
	if refusal.KindOf(err) == refusal.Invalid {
		return unmergeable{err}
	}
	return err
}
