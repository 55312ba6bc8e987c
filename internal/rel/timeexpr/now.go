package timeexpr

import (
	"regexp"
	"strconv"
	"strings"

	"decant/internal/sql"
	"decant/internal/timerange"
)

var isoDuration = regexp.MustCompile(`(?i)^P(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,8})M)?(?:(\d{1,9})S)?)?$`)

// PinNow replaces now() and ago() by their values at now, so that every query of a
// plan sees the same clock. It leaves a call that it cannot read.
func PinNow(e sql.Expr, now timerange.Instant) sql.Expr {
	return PinNowAs(e, now, sql.Int(int64(now)))
}

// PinNowAs is PinNow for an engine whose now() is not simply the number.
func PinNowAs(e sql.Expr, now timerange.Instant, value sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		if !ReadsClock(e) {
			return nil
		}
		call := e.(*sql.Call)
		texts, _ := literalTexts(call.Args, Dialect{})
		switch {
		case call.Func() == "now" && len(call.Args) == 0:
			return value
		case call.Func() == "ago" && len(texts) == 1:
			if span, ok := parseDuration(texts[0]); ok {
				return sql.Int(int64(now) - int64(span))
			}
		}
		return nil
	})
}

// ReadsClock reports whether e is a call of now() or ago().
func ReadsClock(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	return ok && (call.Func() == "now" || call.Func() == "ago")
}

func parseDuration(text string) (span timerange.Span, ok bool) {
	match := isoDuration.FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(strings.ToUpper(text), "T") {
		return 0, false
	}
	for i, unit := range []timerange.Span{timerange.Day, timerange.Hour, timerange.Minute, timerange.Second} {
		n, err := strconv.Atoi(match[i+1])
		if err == nil {
			span += timerange.Span(n) * unit
			ok = true
		}
	}
	return span, ok
}
