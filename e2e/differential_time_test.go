package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// timeGrain is n of a unit of DATETRUNC, in a zone or else in UTC.
type timeGrain struct {
	unit string
	n    int64
	zone string
}

var (
	unitLengths = map[string]int64{"minute": minute, "hour": hour, "day": day, "week": 7 * day, "month": 30 * day, "quarter": 90 * day, "year": 360 * day}
	timeGrains  = []timeGrain{
		{"minute", 1, ""}, {"minute", 5, ""}, {"minute", 15, ""}, {"minute", 30, ""}, {"hour", 1, ""}, {"hour", 1, ""}, {"hour", 6, ""},
		{"day", 1, ""}, {"day", 1, ""}, {"day", 2, ""}, {"week", 1, ""}, {"month", 1, ""}, {"quarter", 1, ""}, {"year", 1, ""},
	}
)

// length is nominal for calendar units.
func (g timeGrain) length() int64 { return g.n * unitLengths[g.unit] }

func (g timeGrain) calendar() bool { return unitLengths[g.unit] > day }

func (g timeGrain) local(millis int64) time.Time {
	zone, err := time.LoadLocation(g.zone)
	if err != nil {
		panic(err)
	}
	return time.UnixMilli(millis).In(zone)
}

// floor aims rows and bounds at the grain's edges. No expected value depends on it.
func (g timeGrain) floor(millis int64) int64 {
	t := g.local(millis)
	year, month, date := t.Date()
	switch {
	case g.unit == "week":
		date -= (int(t.Weekday()) + 6) % 7
	case g.calendar():
		month, date = month-(month-1)%time.Month(g.length()/unitLengths["month"]), 1
	case g.length() != day:
		_, offset := t.Zone()
		return millis - (millis+int64(offset)*1000)%g.length()
	}
	return time.Date(year, month, date, 0, 0, 0, 0, t.Location()).UnixMilli()
}

// nestsIn reports whether a view by g should serve a query by coarse.
func (g timeGrain) nestsIn(coarse timeGrain, w *world) bool {
	if coarse.length()%g.length() != 0 || g.unit == "day" && g.n > 1 && coarse.calendar() {
		return false
	}
	for _, at := range []int64{w.from, w.to} {
		if _, offset := coarse.local(at).Zone(); g.zone != coarse.zone && (g.zone != "" || int64(offset)*1000%g.length() != 0) {
			return false
		}
	}
	return true
}

// spelling is SQL that exercises a feature.
type spelling struct{ feature, sql string }

// millis spells the time column as epoch milliseconds.
func (g *generator) millis() string {
	if len(g.encoding.millis) == 0 || g.chance(10) {
		return fmt.Sprintf("DATETIMECONVERT(ts, '%s', '1:MILLISECONDS:EPOCH', '1:MILLISECONDS')", g.encoding.format)
	}
	return anyOf(g.dice, g.encoding.millis...)
}

// fill completes a template about a grain.
func (g *generator) fill(template string, grain timeGrain) string {
	zone := ""
	if grain.zone != "" {
		zone = ", '" + grain.zone + "'"
	}
	return strings.NewReplacer(
		"$ms", g.millis(), "$format", g.encoding.format, "$in", g.encoding.unit, "$unit", anyOf(g.dice, grain.unit, strings.ToUpper(grain.unit)),
		"$UNITS", strings.ToUpper(grain.unit)+"S", "$Units", strings.ToUpper(grain.unit[:1])+grain.unit[1:]+"s", "$n", fmt.Sprint(grain.n),
		"$length", fmt.Sprint(grain.length()), "$zone", cmp.Or(grain.zone, "UTC"), ", $?zone", zone, "$pattern", datePatterns[grain.unit],
	).Replace(template)
}

var datePatterns = map[string]string{"minute": "yyyy-MM-dd HH:mm", "hour": "yyyy-MM-dd HH", "day": "yyyy-MM-dd", "month": "yyyy-MM", "year": "yyyy"}

// instants lists the spellings of the start of a grain in epoch milliseconds.
func (g *generator) instants(grain timeGrain) (all []spelling) {
	if grain.n == 1 {
		all = append(all, spelling{"DATETRUNC", "DATETRUNC('$unit', $ms, 'MILLISECONDS', '$zone')"})
		if g.encoding.unit != "" {
			all = append(all, spelling{"DATETRUNC", "DATETRUNC('$unit', ts, '$in', '$zone', 'MILLISECONDS')"})
		}
		if grain.zone == "" {
			all = append(all, spelling{"DATETRUNC", "DATE_TRUNC('$unit', $ms)"})
		}
	}
	if grain.zone == "" && !grain.calendar() {
		all = append(all, spelling{"DATETIMECONVERT", "DATETIMECONVERT(ts, '$format', '1:MILLISECONDS:EPOCH', '$n:$UNITS')"}, spelling{"ROUND", "ROUND($ms, $length)"})
	}
	return all
}

// buckets lists the spellings that give each step of a grain a value of its own.
func (g *generator) buckets(grain timeGrain) []spelling {
	all := g.instants(grain)
	all = append(all, spelling{"cast bucket", strings.ReplaceAll(anyOf(g.dice,
		"CAST(@ AS TIMESTAMP)", "CAST(@ AS BIGINT)", "DATETIMECONVERT(@, '1:MILLISECONDS:EPOCH', '1:MILLISECONDS:EPOCH', '1:MILLISECONDS')",
	), "@", anyOf(g.dice, all...).sql)})
	if grain.n == 1 && g.encoding.unit != "" && grain.zone == "" {
		all = append(all, spelling{"DATETRUNC", "dateTrunc('$unit', ts, '$in')"},
			spelling{"cast bucket", "CAST(DATE_TRUNC('$unit', CAST($ms AS TIMESTAMP)) AS TIMESTAMP)"})
	}
	if grain.zone != "" || grain.calendar() {
		return all
	}
	all = append(all,
		spelling{"DATETIMECONVERT", "DATETIMECONVERT(ts, '$format', '" + anyOf(g.dice, "$n:$UNITS", "1:SECONDS") + ":EPOCH', '$n:$UNITS')"},
		spelling{"toEpoch", anyOf(g.dice, "toEpoch$UnitsRounded($ms, $n)", "toEpoch$UnitsBucket($ms, $n)", "fromEpoch$UnitsBucket(toEpoch$UnitsBucket($ms, $n), $n)")})
	if grain.n == 1 && g.encoding.unit != "" {
		all = append(all, spelling{"TIMECONVERT", "TIMECONVERT(ts, '$in', '$UNITS')"}, spelling{"toEpoch", "toEpoch$Units($ms)"})
	}
	return all
}

var dateParts = map[string][]string{
	"minute": {"minute"}, "hour": {"hour"}, "day": {"dayOfWeek", "dayOfMonth", "dayOfYear"}, "week": {"week", "yearOfWeek"},
	"month": {"month"}, "quarter": {"quarter"}, "year": {"year"},
}

// timeKey spells something that is constant over each step of a grain.
func (g *generator) timeKey(grain timeGrain) string {
	all := g.buckets(grain)
	if grain.zone == "" && !grain.calendar() {
		all = append(all, spelling{"arithmetic bucket", anyOf(g.dice, "FLOOR($ms / $length)", "FLOOR($ms / $length) * $length", "CAST($ms / $length AS BIGINT)")})
	}
	if grain.n == 1 && grain.zone == "" && g.encoding.perDay == day {
		// The one spelling that a timestamp index serves, and a use that shows its type.
		const plain = "DATETRUNC('$unit', ts)"
		all = append(all, spelling{"DATETRUNC", plain}, spelling{"DATETRUNC", plain}, spelling{"DATETRUNC", "CAST(" + plain + " AS VARCHAR)"})
	}
	if grain.n == 1 {
		all = append(all, spelling{"date part", anyOf(g.dice, dateParts[grain.unit]...) + "($ms, $?zone)"})
	}
	if grain.n == 1 && datePatterns[grain.unit] != "" {
		all = append(all, spelling{"date text", "toDateTime($ms, '$pattern', $?zone)"})
		if grain.zone == "" && g.modern() {
			all = append(all, spelling{"date part", "EXTRACT($unit FROM $ms)"})
		}
	}
	if !grain.calendar() && grain.length() <= day {
		all = append(all, spelling{"date text", "DATETIMECONVERT(ts, '$format', '1:$UNITS:SIMPLE_DATE_FORMAT:$pattern tz($zone)', '$n:$UNITS')"})
	}
	return g.fill(g.choose(all...), grain)
}

// queryGrain picks a grain that the view nests in, unless it strays.
func (g *generator) queryGrain() timeGrain {
	for stray := g.strays(); ; {
		grain := anyOf(g.dice, timeGrains...)
		if grain.n == 1 && g.chance(40) {
			grain.zone = anyOf(g.dice, g.zones...)
		}
		if stray || g.view.grain.nestsIn(grain, g.world) {
			g.noteIf(grain.zone != "", "zoned bucket")
			g.noteIf(grain.calendar(), "calendar bucket")
			return grain
		}
	}
}

// instant picks a time near a share of the table's span: on an edge, beside one, or anywhere.
func (g *generator) instant(share float64) int64 {
	at := g.from + int64((share+0.3*(g.Float64()-0.5))*float64(g.to-g.from))
	if g.chance(20) {
		g.note("ragged bound")
		return at
	}
	grain := anyOf(g.dice, timeGrain{"hour", 1, ""}, timeGrain{"day", 1, ""})
	if g.view.timed() && g.chance(70) {
		grain = g.view.grain
	}
	beside := anyOf[int64](g.dice, 0, 0, -1, 1)
	g.noteIf(beside != 0, "bound beside an edge")
	g.noteIf(beside == 0, "bound on an edge")
	return grain.floor(at) + beside*g.encoding.tick()
}

// bound spells a constant to compare the time column with.
func (g *generator) bound(share float64) string {
	at := g.instant(share)
	rare := g.rareBound(at)
	if rare != "" {
		return rare
	}
	value, text := g.encoding.value(at), time.UnixMilli(at).UTC().Format("2006-01-02 15:04:05.000")
	if g.encoding.perDay > day {
		value += anyOf[int64](g.dice, 0, 0, -1, 1)
	}
	number := spelling{"number bound", fmt.Sprint(value)}
	all := []spelling{number, number, {"quoted bound", fmt.Sprintf("'%d'", value)}, {"cast bound", fmt.Sprintf("CAST(%d AS BIGINT)", value)}}
	if g.encoding.dataType == "TIMESTAMP" {
		all = append(all, spelling{"text bound", "'" + text + "'"}, spelling{"text bound", "'" + text[:19] + "'"},
			spelling{"cast bound", anyOf(g.dice, "CAST('"+text+"' AS TIMESTAMP)", fmt.Sprintf("CAST(%d AS TIMESTAMP)", at))})
	}
	if convert := g.encoding.fromMillis; convert != "" {
		age := age(at)
		moving := anyOf(g.dice, fmt.Sprintf("ago('PT%dS')", age), fmt.Sprintf("ago('P%dDT%dS')", age/86400, age%86400), fmt.Sprintf("now() - %d", age*1000))
		computed := anyOf(g.dice, "fromDateTime('"+text+"', 'yyyy-MM-dd HH:mm:ss.SSS')", fmt.Sprintf("%d - 3600 * 1000", at+hour), fmt.Sprintf("DATETRUNC('day', %d)", at))
		all = append(all, spelling{"now or ago", strings.ReplaceAll(convert, "@", moving)}, spelling{"computed bound", strings.ReplaceAll(convert, "@", computed)})
	}
	return g.choose(all...)
}

// timeFilter spells a condition on the time column that keeps much of the table.
func (g *generator) timeFilter() string {
	from := func(share float64) string { return "ts " + anyOf(g.dice, ">=", ">=", ">") + " " + g.bound(share) }
	until := func(share float64) string { return "ts " + anyOf(g.dice, "<", "<", "<=") + " " + g.bound(share) }
	if g.rare() {
		return g.monotoneFilter()
	}
	switch g.IntN(12) {
	case 0:
		return from(0.2)
	case 1:
		return g.bound(0.8) + " > ts"
	case 2, 3:
		g.note("BETWEEN")
		return "ts BETWEEN " + g.bound(0.1) + " AND " + g.bound(0.9)
	case 4:
		g.note("repeated bounds")
		return from(0.1) + " AND " + until(0.9) + " AND " + from(0.1) + " AND " + until(1)
	case 5:
		g.note("disjoint ranges")
		return "(" + from(0) + " AND " + until(0.4) + " OR " + from(0.6) + " AND " + until(1) + ")"
	case 6:
		g.note("negated bounds")
		return anyOf(g.dice, "NOT ("+until(0.2)+" OR "+from(0.9)+")", "ts NOT BETWEEN "+g.bound(0.35)+" AND "+g.bound(0.65), "ts <> "+g.bound(0.5))
	case 7, 8:
		return g.bucketFilter()
	}
	return from(0.1) + " AND " + until(0.9)
}

// bucketFilter compares a rounded time. Only aligned steps of up to a day in UTC need hit.
func (g *generator) bucketFilter() string {
	grain := g.queryGrain()
	for range 4 {
		if grain.zone != "" || grain.length() > day {
			grain = g.queryGrain()
		}
	}
	g.stray = g.stray || grain.zone != "" || grain.length() > day
	at := func(share float64) int64 {
		if g.strays() {
			return g.instant(share)
		}
		return grain.floor(g.instant(share))
	}
	g.note("filter on a bucket")
	bucket := g.choose(g.instants(grain)...)
	g.stray = g.stray || strings.Contains(bucket, "$in") && g.encoding.perDay != day // DATETRUNC of other units
	return g.fill(bucket, grain) + anyOf(g.dice,
		fmt.Sprint(" >= ", at(0.2)), fmt.Sprint(" > ", at(0.2)), fmt.Sprint(" < ", at(0.8)), fmt.Sprint(" <= ", at(0.8)), fmt.Sprint(" <> ", at(0.5)),
		fmt.Sprintf(" BETWEEN %d AND %d", at(0.1), at(0.9)), fmt.Sprint(" = ", at(0.5)))
}
