package autoviews

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/advisor"
	"decant/internal/advisor/traffic"
	"decant/internal/autoviews/policy"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// search has the advisor design views, and makes the one that the policy chooses, if any.
func (m *Manager) search(ctx context.Context, s *survey, search *policy.Search) error {
	offers, unserved, err := m.design(ctx, s, search)
	if err != nil {
		return errors.Join(err, m.record(ctx, func(ledger *policy.Ledger) { ledger.PutOff(search, m.now()) }))
	}
	s, err = m.survey(ctx, s.shared) // samples take time
	if err != nil {
		return err
	}
	var steps []policy.Step
	err = m.update(ctx, func(ledger *policy.Ledger) (save bool) {
		steps = nil
		if len(ledger.Review(s.World)) == 0 {
			steps = ledger.Choose(s.World, search, offers, unserved)
		}
		return true
	})
	if err != nil || len(steps) == 0 {
		return err
	}
	// A view gives up its room only for one that can be made.
	last := steps[len(steps)-1]
	if len(steps) > 1 {
		if err := m.create(ctx, last.Offer, true); err != nil {
			return m.record(ctx, func(ledger *policy.Ledger) { ledger.Refused(last, err) })
		}
	}
	return m.take(ctx, s, steps)
}

// design gives views for the shapes that no view answers, and then wider ones, which also answer the shapes of automatic views.
func (m *Manager) design(ctx context.Context, s *survey, search *policy.Search) (offers []*policy.Offer, unserved map[policy.Key]string, err error) {
	unserved = map[policy.Key]string{}
	var missing []traffic.Shape
	for _, key := range slices.Concat(search.Missing, search.Nearly) {
		demand := s.Workload.Shapes[key]
		if s.shared.exposes(demand.Shape.Tables[0], s.Now) {
			unserved[key] = whyExposed
		} else {
			missing = append(missing, counted(demand.Shape, demand.Missed))
		}
	}
	room := int64(policy.Room(m.Budget))
	narrow, whyNot, err := m.Advisor.Draft(ctx, missing, s.snapshot.Views, room)
	if err != nil {
		return nil, nil, err
	}
	isNew := map[policy.Key]bool{}
	for _, draft := range narrow {
		for _, served := range draft.Serves {
			isNew[policy.KeyOf(served.Shape)] = true
		}
	}
	for _, shape := range missing {
		if why := whyNot(shape); why != nil {
			unserved[policy.KeyOf(shape)] = why.Error()
		}
	}
	wide, err := m.widen(ctx, s, search, isNew)
	if err != nil {
		return nil, nil, err
	}
	for _, draft := range slices.Concat(narrow, wide) {
		offer := offerOf(draft, isNew)
		same := func(other *policy.Offer) bool {
			return other.Name == offer.Name && len(other.Serves) >= len(offer.Serves)
		}
		if !slices.ContainsFunc(offers, same) {
			offers = append(offers, offer)
		}
	}
	return offers, unserved, nil
}

// widen designs views for new shapes and served ones together, as if there were no automatic view yet.
func (m *Manager) widen(ctx context.Context, s *survey, search *policy.Search, isNew map[policy.Key]bool) ([]advisor.Draft, error) {
	if len(search.Served) == 0 || len(isNew) == 0 && !search.Merging {
		return nil, nil
	}
	var shapes []traffic.Shape
	for key, demand := range s.Workload.Shapes {
		if isNew[key] || slices.Contains(search.Served, key) {
			shapes = append(shapes, counted(demand.Shape, demand.Total()))
		}
	}
	usersOwn := slices.DeleteFunc(slices.Clone(s.snapshot.Views), func(view *catalog.Entry) bool { return view.Automatic() })
	drafts, _, err := m.Advisor.Draft(ctx, shapes, usersOwn, int64(policy.Room(m.Budget)))
	return drafts, err
}

// counted is a shape as if some queries had all missed.
func counted(shape traffic.Shape, queries policy.Tally) traffic.Shape {
	shape.Count = int64(math.Ceil(queries.Queries))
	shape.Missed = shape.Count
	return shape
}

func offerOf(draft advisor.Draft, isNew map[policy.Key]bool) *policy.Offer {
	create := *draft.Create
	name := nameFor(draft)
	create.Name = name.AsWritten()
	create.Properties = slices.Concat(create.Properties, []sql.Property{
		{Key: catalog.AutomaticProperty, Value: "true"},
		{Key: "maxTasksPerBatch", Value: "1"}, // one bucket at a time, which leaves the cluster to queries and to users' views
	})
	offer := &policy.Offer{
		Name: name, Table: draft.Table, Statement: create.String(), Bytes: policy.Bytes(draft.Bytes),
		Density: draft.Density, TableRows: draft.TableRows, DailyRows: draft.DailyRows,
	}
	for _, served := range draft.Serves {
		key := policy.KeyOf(served.Shape)
		probe := policy.Probe{SQL: served.Shape.Specimen, Options: served.Shape.Options}
		offer.Serves = append(offer.Serves, policy.Service{Shape: key, New: isNew[key], Rows: served.Rows, Share: served.Share, Probe: probe})
	}
	return offer
}

// nameFor ends a name with a digest of the view's query. So one view has one name, and no table is likely to want it.
func nameFor(draft advisor.Draft) pinot.TableName {
	name := "auto_" + draft.Create.Name.Name.Text
	if slices.ContainsFunc(draft.Create.Properties, func(p sql.Property) bool { return p.Key == "nullHandlingEnabled" }) {
		name += "_nulls"
	}
	database := strings.TrimSuffix(string(draft.Table), draft.Table.Bare())
	return pinot.TableName(database + name + "_" + digest(draft.Create.QueryText))
}

// namedFor reports whether nameFor may have given a name to a query.
func namedFor(name pinot.TableName, query string) bool {
	return strings.HasPrefix(name.Bare(), "auto_") && strings.HasSuffix(string(name), "_"+digest(query))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}
