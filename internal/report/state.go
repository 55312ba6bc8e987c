package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"decant/freshness"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/refresh"
	"decant/rewrite"
)

// State is how a view stands, in a word.
type State string

// The states. docs/monitoring.md says what each means.
const (
	Quarantined State = "QUARANTINED"
	Unchecked   State = "UNCHECKED"
	Unusable    State = "UNUSABLE"
	Failing     State = "FAILING"
	Building    State = "BUILDING"
	Unused      State = "UNUSED"
	Paused      State = "PAUSED"
	Stale       State = "STALE"
	Empty       State = "EMPTY"
	Incomplete  State = "INCOMPLETE"
	Healthy     State = "HEALTHY"
)

// States lists them all, the most urgent first.
var States = []State{Quarantined, Unchecked, Unusable, Failing, Building, Unused, Paused, Stale, Empty, Incomplete, Healthy}

// Faulty reports whether the state is one that nobody asked for, and that upkeep may not mend by itself.
func (s State) Faulty() bool { return slices.Index(States, s) <= slices.Index(States, Failing) }

// Finding is a state that holds of a view, with its particulars.
type Finding struct {
	State  State  `json:"state"`
	Detail string `json:"detail"`
}

// circumstances are what bears on a view's state, besides its status.
type circumstances struct {
	now               time.Time
	noRewrite, shadow bool
	follows           bool // the view is refreshed whenever its inputs change
	work              refresh.Progress
	// running and elsewhere say that this instance, or another, is making a pass.
	running, elsewhere bool
	replaced           *replacement
}

// replacement is a new definition that is being built under a view's name.
type replacement struct{ failure error }

// judge gives a view its findings, and the figures that go with them.
func (v *View) judge(c circumstances) {
	v.Findings = []Finding{}
	v.findFaults(c)
	v.findWork(c)
	unused := v.whyUnused(c)
	if unused != "" {
		v.find(Unused, "no query is answered from it: %s", unused)
	}
	if v.Status.Policy.Paused {
		v.find(Paused, "no build starts by itself")
	}
	if v.Status.Problem == nil { // which would make every bucket stale
		v.findStale(c, unused == "" && !v.ByNameOnly && v.Status.Quarantined == 0)
		v.findMissing(c)
	}
	v.State = Healthy
	if len(v.Findings) > 0 {
		v.State = v.Findings[0].State
	}
}

func (v *View) find(state State, format string, args ...any) {
	v.Findings = append(v.Findings, Finding{state, fmt.Sprintf(format, args...)})
}

func (v *View) findFaults(c circumstances) {
	status := v.Status
	if status.Quarantined != 0 {
		v.find(Quarantined, "verification found a wrong answer at %v, from this view or one that it was built from, so it is not used; "+
			"report it with Decant's log, and refresh the view", status.Quarantined.Time().Format(time.RFC3339))
	}
	switch problem := cmp.Or(status.Problem, status.Broken()); {
	case problem == nil:
	case reason.Of(problem, reason.BaseChanged).Code == reason.FreshnessUnknown:
		v.find(Unchecked, "%v", problem)
	default:
		v.find(Unusable, "%v", problem)
	}

	for _, failure := range c.work.Failures {
		v.Errors = append(v.Errors, failure.Error())
		if !failure.Passing() {
			v.FailedHere++
		}
	}
	// A gap is how the catalog tells of a failure on another instance, or before a restart.
	if failure := cmp.Or(firstLasting(c.work), status.GapError()); failure != nil {
		v.find(Failing, "%v", failure)
	}
	if c.replaced != nil && c.replaced.failure != nil {
		v.find(Failing, "its new definition cannot be built, so the old one still serves: %v", c.replaced.failure)
	}
}

func (v *View) findWork(c circumstances) {
	if c.work.Total > 0 {
		v.Progress = &Progress{c.work.Done, c.work.Total}
	}
	switch {
	case c.running && c.work.Done < c.work.Total:
		v.find(Building, "%d of %s built", c.work.Done, buckets(c.work.Total))
	case c.running:
		v.find(Building, "a refresh is under way")
	case c.elsewhere:
		v.find(Building, "another instance is refreshing it")
	case c.replaced != nil && c.replaced.failure == nil:
		v.find(Building, "a new definition takes its name once that has been built")
	}
}

func (v *View) whyUnused(c circumstances) string {
	tooOld := rewrite.CheckAge(v.Status, c.now)
	switch {
	case v.ByNameOnly:
		return ""
	case c.noRewrite:
		return "Decant runs with --rewrite=false"
	case v.Status.Policy.RewriteDisabled:
		return "its property rewriteEnabled is false"
	case v.Status.Policy.OnTrial:
		return "Decant made it, and has yet to check it against the broker"
	case tooOld != nil:
		return fmt.Sprintf("%v, which is past its stalenessThresholdMs of %d", tooOld, v.Status.Policy.StalenessThreshold.Milliseconds())
	case c.shadow:
		return "Decant runs with --shadow, and only compares its answers with the broker's"
	}
	return ""
}

// findStale also says what queries get for the time of the stale buckets, if the view serves any.
func (v *View) findStale(c circumstances, serves bool) {
	if v.Stale == 0 {
		return
	}
	allowed := v.Status.Policy.MaxStaleness
	for i := range v.Status.Compared {
		bucket := &v.Status.Compared[i]
		if serves && bucket.State() == freshness.Stale && rewrite.MayReadStale(v.Status, bucket, allowed, c.now) {
			v.ReadStale++
		}
	}
	detail := buckets(v.Stale) + " out of date"
	switch {
	case !serves:
	case v.ReadStale == 0:
		detail += "; queries read that time from the base table"
	default:
		detail += fmt.Sprintf("; queries get old rows from %d, as its maxStaleness of %v allows", v.ReadStale, sql.FormatPeriod(allowed))
	}
	v.find(Stale, "%s", detail)
}

func (v *View) findMissing(c circumstances) {
	remedy := ""
	if !c.follows && !c.running && !c.elsewhere {
		remedy = "; that waits for the next refresh"
	}
	switch {
	case len(v.Status.Compared) == 0 && v.Missing == 0:
		v.find(Empty, "it has no bucket yet")
	case len(v.Status.Compared) == 0:
		v.find(Empty, "%s not built%s", buckets(v.Missing), remedy)
	case v.Missing > 0:
		v.find(Incomplete, "%s not built, within %v%s", buckets(v.Missing), timerange.NewSet(v.Unbuilt...).Hull(), remedy)
	}
}

func buckets(n int) string { return english.Plural(n, "bucket", "") }
