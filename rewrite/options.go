package rewrite

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Decant's own query options.
const (
	optionRewrite   = "enableMaterializedViewRewrite"
	optionView      = "materializedView"
	optionStaleness = "maxStalenessMs"
)

var ownOptions = []string{optionRewrite, optionView, optionStaleness}

// harmless lists the options that are known to leave a complete answer as it is,
// or whose effect Decant follows. Any other means forwarding.
var harmless = func() map[string]string {
	names := map[string]string{}
	for _, name := range []string{
		optionRewrite, optionView, optionStaleness, pinot.OptionMultiStage, pinot.OptionNullHandling, pinot.OptionTimeout,
		pinot.OptionGroupLimit, pinot.OptionServerFinal, pinot.OptionClientID,
		"groupByMode", "responseFormat", "preserveType", "applicationName", "workloadName",
		"minSegmentGroupTrimSize", "minServerGroupTrimSize", "minBrokerGroupTrimSize", "groupTrimThreshold",
		"errorOnNumGroupsLimit", "maxExecutionThreads", "useStarTree", "skipIndexes", "andScanReordering",
		"useScanReorderOpt", "useFixedReplica", "numReplicaGroupsToQuery", "maxRowsInJoin", "maxRowsInWindow",
	} {
		names[strings.ToLower(name)] = name
	}
	return names
}()

// Pinot fails a query in which one of these options is not a whole number.
var (
	numeric     = regexp.MustCompile(`^(num|min|max|groupTrim)`)
	wholeNumber = regexp.MustCompile(`^[1-9]\d{0,9}$|^-1$`)
)

// Options are a request's query options, from all the places where they can be given.
type Options struct {
	values pinot.Options
	// misspelt says that a name is in another letter case, which old brokers ignore.
	misspelt bool
	// problem, a reason, is why the options rule out a rewrite.
	problem error
}

// ReadOptions combines the options in the SQL text, those in the request's
// queryOptions field, and the engine that the route asks for.
func ReadOptions(inText []sql.Option, field string, multiStageRoute bool) Options {
	o := Options{values: pinot.Options{}}
	for _, option := range inText {
		o.values[o.spelling(option.Name)] = option.Value
	}
	inField := map[string]bool{}
	for pair := range strings.SplitSeq(field, ";") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name, value = o.spelling(strings.TrimSpace(name)), strings.TrimSpace(value)
		if given, ok := o.values[name]; inField[name] || ok && given != value {
			o.refuse("the option %s is given twice, which releases settle differently", name)
			continue
		}
		o.values[name], inField[name] = value, true
	}
	if _, given := o.values[pinot.OptionMultiStage]; multiStageRoute && !given {
		o.values[pinot.OptionMultiStage] = "true"
	}
	o.checkValues()
	return o
}

func (o *Options) spelling(name string) string {
	known, ok := harmless[strings.ToLower(name)]
	if !ok {
		o.refuse("the option %s may change the answer", name)
		return name
	}
	o.misspelt = o.misspelt || known != name && !slices.Contains(ownOptions, known)
	return known
}

func (o *Options) refuse(format string, args ...any) {
	if o.problem == nil {
		o.problem = reason.UnsupportedOption.Errorf(format, args...)
	}
}

func (o *Options) checkValues() {
	for name, value := range o.values {
		isFlag := name == pinot.OptionMultiStage || name == pinot.OptionNullHandling || name == pinot.OptionServerFinal
		switch {
		case name == optionStaleness:
			if _, ok := o.maxStaleness(); !ok {
				o.refuse("the option %s=%s is not a whole number of milliseconds", name, value)
			}
		case value == "" || strings.ContainsAny(value, ";="),
			isFlag && !o.is(name, "true") && !o.is(name, "false"),
			name == pinot.OptionServerFinal && o.is(name, "true"),
			numeric.MatchString(name) && !wholeNumber.MatchString(value),
			name == pinot.OptionTimeout && o.Timeout() <= 0:
			o.refuse("the option %s=%s is not understood", name, value)
		}
	}
	if _, given := o.values[optionRewrite]; given && !o.is(optionRewrite, "true") {
		o.problem = reason.RewriteDisabled.Errorf("the query sets %s to %s", optionRewrite, o.values[optionRewrite])
	}
}

func (o Options) is(name, value string) bool { return strings.EqualFold(o.values[name], value) }

// MultiStage reports whether the query is for the multi-stage engine.
func (o Options) MultiStage() bool { return o.is(pinot.OptionMultiStage, "true") }

// ForcesView reports whether the query names the view that is to answer it.
func (o Options) ForcesView() bool { return o.values[optionView] != "" }

// Timeout is the time that the caller allows, or zero.
func (o Options) Timeout() time.Duration {
	millis, _ := strconv.ParseInt(o.values[pinot.OptionTimeout], 10, 32)
	return time.Duration(millis) * time.Millisecond
}

// maxStaleness is how old an answer the caller accepts, if the caller says.
func (o Options) maxStaleness() (allowed time.Duration, given bool) {
	const bits = 43 // what a Duration can hold
	millis, err := strconv.ParseUint(o.values[optionStaleness], 10, bits)
	return time.Duration(millis) * time.Millisecond, err == nil
}

// NullHandling reports whether the query runs with null handling, given the broker's default.
func (o Options) NullHandling(byDefault bool) bool {
	return o.is(pinot.OptionNullHandling, "true") || byDefault && !o.is(pinot.OptionNullHandling, "false")
}

// Decisive gives the options that decide which views suit a query. It is not ok if
// the others rule out every view.
func (o Options) Decisive() (options pinot.Options, ok bool) {
	return o.only(pinot.OptionMultiStage, pinot.OptionNullHandling), o.problem == nil
}

func (o Options) with(name, value string) Options {
	o.values = o.values.With(name, value)
	return o
}

// only keeps the options named.
func (o Options) only(names ...string) pinot.Options {
	kept := pinot.Options{}
	for _, name := range names {
		if value, ok := o.values[name]; ok {
			kept[name] = value
		}
	}
	return kept
}

// forBase are the options to pass on to a query of the base table.
func (o Options) forBase() pinot.Options {
	options := o.values.With(optionRewrite, "false") // Pinot's own views may serve stale buckets
	delete(options, optionView)
	delete(options, optionStaleness)
	return options
}
