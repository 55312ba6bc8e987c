package advisor

import (
	"cmp"
	"context"
	"math"
	"slices"

	"decant/internal/pinot"
)

const (
	// maxDensity leaves out a view that would not halve the rows, as the rewriter does, or the bytes.
	maxDensity = 0.5
	// maxJoinedDensity is for groups that Pinot is to join, which cost it far more than a table's rows.
	maxJoinedDensity = 0.05
	// maxSamples bounds the queries that scan one table's sample for one piece of advice.
	maxSamples = 30
	// leastShare of all the saving is what another view must add.
	leastShare = 0.01
)

// search weighs designs for one table.
type search struct {
	profile     *profile
	needs       []*need
	chosen      []option
	samplesLeft int
	mostBytes   int64 // that a view may store; zero for no limit
	failure     error // of a sample, after which no more are taken
}

// option is a design with the rows that it would save beyond the views already chosen.
type option struct {
	design              design
	density, cost, gain float64
}

// saving is how many of a need's rows an option would spare.
func (n *need) saving(o option) float64 {
	if o.cost > maxDensity || !slices.ContainsFunc(n.designs, o.design.covers) {
		return 0
	}
	if n.regrouped && o.density > maxJoinedDensity {
		return 0
	}
	covered := 1.0
	span := n.shape.Span()
	if span > 0 {
		covered -= float64(o.design.grain) / float64(span) // the two ragged edges make a grain on average
	}
	return n.rows * covered * (1 - o.cost)
}

func (s *search) weigh(d design, density float64) option {
	o := option{design: d, density: density, cost: s.profile.cost(d, density)}
	if s.mostBytes > 0 && s.profile.storageOf(d, density) > s.mostBytes {
		return o
	}
	for _, n := range s.needs {
		o.gain += max(0, n.saving(o)-n.saved)
	}
	return o
}

// choose takes the best option of any table, again and again.
func choose(ctx context.Context, searches []*search) {
	offers := map[*search]option{}
	total := 0.0
	for {
		var winner *search
		for _, s := range searches {
			if _, known := offers[s]; !known {
				offers[s] = s.best(ctx)
			}
			if offers[s].gain > max(offers[winner].gain, leastShare*total) {
				winner = s
			}
		}
		if winner == nil {
			break
		}
		total += offers[winner].gain
		winner.take(offers[winner])
		delete(offers, winner)
	}
}

func (s *search) take(o option) {
	s.chosen = append(s.chosen, o)
	for _, n := range s.needs {
		n.saved = max(n.saved, n.saving(o))
	}
}

// best grows a design by one need at a time, for as long as that saves more.
func (s *search) best(ctx context.Context) option {
	var current option
	for {
		next := s.improve(ctx, current)
		if next.gain <= current.gain {
			return current
		}
		current = next
	}
}

// improve samples only the designs that could beat the best so far, the most promising first.
func (s *search) improve(ctx context.Context, current option) option {
	best := current
	for _, candidate := range s.extensions(current) {
		least, _ := s.profile.leastDensity(candidate.design)
		if s.weigh(candidate.design, least).gain <= best.gain {
			continue
		}
		density, known := s.measure(ctx, candidate.design)
		measured := s.weigh(candidate.design, density)
		if known && measured.gain > best.gain {
			best = measured
		}
	}
	return best
}

// measure gives a design's density, if it is known or another sample may be taken. It also samples the values of its sets.
func (s *search) measure(ctx context.Context, d design) (density float64, known bool) {
	for _, state := range d.states() {
		if !state.Kind.Facts().ByValue {
			continue
		}
		if _, known := s.sample(ctx, d.withValues(state)); !known {
			return 0, false
		}
	}
	return s.sample(ctx, d)
}

func (s *search) sample(ctx context.Context, d design) (density float64, known bool) {
	density, known = s.profile.leastDensity(d)
	if known || s.samplesLeft == 0 || s.failure != nil {
		return density, known
	}
	s.samplesLeft--
	density, s.failure = s.profile.density(ctx, d)
	return density, s.failure == nil
}

// extensions lists the designs that serve one more need, each with the most that it could gain.
func (s *search) extensions(current option) (candidates []option) {
	for _, n := range s.needs {
		for _, d := range n.designs {
			if current.gain > 0 {
				if d.nulls != current.design.nulls || s.profile.arrayKey(d) != s.profile.arrayKey(current.design) || current.design.covers(d) {
					continue
				}
				d = current.design.union(d)
			}
			if !slices.ContainsFunc(candidates, func(o option) bool { return o.design.covers(d) && d.covers(o.design) }) {
				density, _ := s.profile.leastDensity(d)
				candidates = append(candidates, s.weigh(d, density))
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b option) int { return cmp.Compare(b.gain, a.gain) })
	return candidates
}

// pick is a chosen view with the needs that it serves.
type pick struct {
	option
	served []*need
}

// picks gives each need to the chosen view that saves it the most, and cuts each view
// down to what its own needs ask for.
func (s *search) picks(ctx context.Context) (picks []pick) {
	served := map[int][]*need{}
	for _, n := range s.needs {
		if n.saved > 0 {
			i := slices.IndexFunc(s.chosen, func(o option) bool { return n.saving(o) == n.saved })
			served[i] = append(served[i], n)
		}
	}
	for i, o := range s.chosen {
		if len(served[i]) == 0 {
			continue
		}
		trimmed := design{grain: grains[0].span, nulls: o.design.nulls}
		for _, n := range served[i] {
			trimmed = trimmed.union(n.designs[slices.IndexFunc(n.designs, o.design.covers)])
		}
		if density, known := s.measure(ctx, trimmed); known {
			o.density = density
		}
		o.design = trimmed
		picks = append(picks, pick{o, served[i]})
	}
	return picks
}

// proposals gives the picks names other than some.
func (s *search) proposals(ctx context.Context, names []pinot.TableName) (proposals []Proposal) {
	taken := func(name pinot.TableName) bool {
		same := func(other pinot.TableName) bool { return other.Fold() == name.Fold() }
		return slices.ContainsFunc(s.profile.siblings, same) ||
			slices.ContainsFunc(names, same) ||
			slices.ContainsFunc(proposals, func(p Proposal) bool { return same(p.Name) })
	}
	for _, picked := range s.picks(ctx) {
		proposals = append(proposals, s.propose(picked.option, s.profile.nameOf(picked.design, taken), picked.served))
	}
	return proposals
}

func (s *search) propose(o option, name pinot.TableName, served []*need) Proposal {
	create := s.profile.written(o.design, name)
	p := Proposal{
		Name: name, Table: s.profile.name(), Statement: create.String(), query: create.QueryText,
		Rows: int64(math.Ceil(o.density * float64(s.profile.rows))), TableRows: s.profile.rows,
		Bytes: int64(s.profile.bytesOf(o.design, o.density)), TableBytes: s.profile.bytes,
	}
	counted := map[shapeID]bool{} // a view may serve several blocks of a shape
	for _, n := range served {
		if !slices.Contains(p.Shapes, n.shape.Text) { // each engine has its own
			p.Shapes = append(p.Shapes, n.shape.Text)
		}
		if !counted[idOf(n.shape)] {
			p.Queries += n.shape.Missed
		}
		counted[idOf(n.shape)] = true
		p.RowsAsked += int64(n.rows)
		p.RowsSaved += int64(n.saving(o))
	}
	return p
}
