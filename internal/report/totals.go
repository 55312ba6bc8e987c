package report

import (
	"slices"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sink"
)

// Totals sums up some views and sinks.
type Totals struct {
	// States has the states that some view is in, the most urgent first.
	States []StateCount `json:"states"`

	Valid     int `json:"validPartitions"`
	Stale     int `json:"stalePartitions"`
	ReadStale int `json:"readStalePartitions"`
	Missing   int `json:"missingPartitions"`
	// Unchecked counts the buckets of Unchecked views, which may or may not be out of date. Stale leaves them out.
	Unchecked int `json:"uncheckedPartitions"`

	// DiskBytes is nil unless it is known for every view.
	DiskBytes   *int64 `json:"diskBytes"`
	MemoryBytes int64  `json:"memoryBytes"`

	// Faults name each cause once. They leave out what an outage explains.
	Faults []Fault `json:"faults"`
	// Calm says that there is no outage, that every view is healthy, and that no sink fails.
	Calm bool `json:"calm"`
}

// StateCount is the number of views in a state.
type StateCount struct {
	State State `json:"state"`
	Views int   `json:"views"`
}

// Fault is one cause, with the views and sinks that it troubles.
type Fault struct {
	Detail string            `json:"detail"`
	Views  []pinot.TableName `json:"views,omitempty"`
	Sinks  []string          `json:"sinks,omitempty"`
}

// Sum gives the Totals.
func Sum(views []*View, sinks []sink.Status, outages []Outage) Totals {
	t := Totals{States: []StateCount{}, Faults: []Fault{}, DiskBytes: new(int64)}
	down := slices.ContainsFunc(outages, func(outage Outage) bool { return outage.Total })
	counts := map[State]int{}
	for _, v := range views {
		counts[v.State]++
		t.add(v)
		awaitsFirstCheck := v.State == Unchecked && v.Unchecked <= freshness.MaxAge
		explained := down && (v.State == Unchecked || v.State == Failing)
		if v.State.Faulty() && !explained && !awaitsFirstCheck {
			fault := t.fault(v.Why())
			fault.Views = append(fault.Views, v.Status.Name)
		}
	}
	for _, s := range sinks {
		if s.State == sink.Failing && !down {
			fault := t.fault(s.Error)
			fault.Sinks = append(fault.Sinks, s.Name)
		}
	}
	for _, state := range States {
		if counts[state] > 0 {
			t.States = append(t.States, StateCount{state, counts[state]})
		}
	}
	t.Calm = len(outages) == 0 && len(t.Faults) == 0 && counts[Healthy] == len(views)
	return t
}

func (t *Totals) add(v *View) {
	t.Valid += v.Valid
	if v.State == Unchecked {
		t.Unchecked += v.Stale
	} else {
		t.Stale += v.Stale
	}
	t.ReadStale += v.ReadStale
	t.Missing += v.Missing
	t.MemoryBytes += v.MemoryBytes
	if t.DiskBytes == nil || v.DiskBytes == nil {
		t.DiskBytes = nil
	} else {
		*t.DiskBytes += *v.DiskBytes
	}
}

// fault finds or adds the Fault of a cause.
func (t *Totals) fault(detail string) *Fault {
	i := slices.IndexFunc(t.Faults, func(fault Fault) bool { return fault.Detail == detail })
	if i < 0 {
		i = len(t.Faults)
		t.Faults = append(t.Faults, Fault{Detail: detail})
	}
	return &t.Faults[i]
}
