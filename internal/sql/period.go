package sql

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// periodUnits lists the units from the longest down. The first name is the one printed.
var periodUnits = []struct {
	length time.Duration
	names  []string
}{
	{24 * time.Hour, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
}

var errPeriodForm = errors.New("write whole days, hours, minutes or seconds, as in '1d', '4h30m' or '90 minutes'")

// ParsePeriod reads a length of time such as 1d, 4h30m or 90 minutes. It may be zero.
func ParsePeriod(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.Trim(text, whitespace))
	var total time.Duration
	for {
		term, after, err := cutPeriodTerm(rest, math.MaxInt64-total)
		if err != nil {
			return 0, fmt.Errorf("bad period '%s': %w", excerpt(text), err)
		}
		total += term
		rest = after
		if rest == "" {
			return total, nil
		}
	}
}

// cutPeriodTerm reads one number and its unit, which must come to no more than most.
func cutPeriodTerm(text string, most time.Duration) (time.Duration, string, error) {
	number, rest := cutSpan(text, digits)
	name, rest := cutSpan(rest, "abcdefghijklmnopqrstuvwxyz")
	if number == "" {
		return 0, "", errPeriodForm
	}
	unit, err := periodUnit(name)
	if err != nil {
		return 0, "", err
	}
	count, err := strconv.ParseInt(number, 10, 64)
	if err != nil || count > int64(most/unit) {
		return 0, "", errors.New("it is too long; the most is about 292 years")
	}
	return time.Duration(count) * unit, rest, nil
}

// cutSpan splits off the leading bytes that are in set, and drops the space after them.
func cutSpan(text, set string) (head, rest string) {
	n := span(text, set)
	return text[:n], strings.TrimLeft(text[n:], whitespace)
}

func periodUnit(name string) (time.Duration, error) {
	for _, unit := range periodUnits {
		if slices.Contains(unit.names, name) {
			return unit.length, nil
		}
	}
	switch strings.TrimSuffix(name, "s") {
	case "w", "week":
		return 0, errors.New("weeks are not supported; write days, as in '7d'")
	case "mo", "mon", "month":
		return 0, errors.New("months are not supported, since their length varies; write days, as in '30d'")
	case "y", "year":
		return 0, errors.New("years are not supported, since their length varies; write days, as in '365d'")
	}
	return 0, errPeriodForm
}

// FormatPeriod prints a period as ParsePeriod reads it: 1d, 4h30m, or 0d for zero.
// Fractions of a second are dropped.
func FormatPeriod(period time.Duration) string {
	period = period.Truncate(time.Second)
	if period < 0 {
		return "-" + FormatPeriod(-period)
	}
	if period == 0 {
		return "0d"
	}
	var text []byte
	for _, unit := range periodUnits {
		count := period / unit.length
		if count > 0 {
			text = append(strconv.AppendInt(text, int64(count), 10), unit.names[0]...)
			period %= unit.length
		}
	}
	return string(text)
}
