package timeexpr

import (
	"regexp"
	"strings"
	"time"

	"decant/internal/timerange"
)

// Pattern is a Joda date pattern, such as yyyy-MM-dd.
type Pattern string

// patternFields run from coarse to fine. A field changes only where its grain does.
var patternFields = []struct {
	letters string
	grain   timerange.Grain
}{
	{"yY", timerange.Grain{Months: 12}},
	{"M", timerange.Grain{Months: 1}},
	{"dDeExw", timerange.Grain{Width: timerange.Day}},
	{"HhKka", timerange.Grain{Width: timerange.Hour}},
	{"m", timerange.Grain{Width: timerange.Minute}},
	{"s", timerange.Grain{Width: timerange.Second}},
	{"S", timerange.Grain{Width: timerange.Millisecond}},
}

var quotedText = regexp.MustCompile(`'[^']*'`)

// grain is the step over which the pattern's text stays the same.
func (p Pattern) grain() (grain timerange.Grain, ok bool) {
	letters := quotedText.ReplaceAllString(string(p), "")
	for _, field := range patternFields {
		if strings.ContainsAny(letters, field.letters) {
			grain = field.grain
			ok = true
		}
		letters = strings.Map(func(r rune) rune {
			if strings.ContainsRune(field.letters, r) {
				return -1
			}
			return r
		}, letters)
	}
	return grain, ok && strings.Trim(letters, " -/:.,_0123456789") == ""
}

var (
	sortablePattern = regexp.MustCompile(`^yyyy([-/]?MM([-/]?dd(([ -]|'T')?HH(:?mm(:?ss(\.SSS)?('Z')?)?)?)?)?)?$`)
	toGoLayout      = strings.NewReplacer("yyyy", "2006", "MM", "01", "dd", "02", "HH", "15", "mm", "04", "ss", "05", "SSS", "000", "'", "")
)

// layout is the Go layout of a pattern whose fields run from the year down with
// none left out, so that its text names one step and sorts as time does.
func (p Pattern) layout() (string, bool) {
	return toGoLayout.Replace(string(p)), sortablePattern.MatchString(string(p))
}

// parse reads text in UTC, if it is exactly what the pattern would print.
func (p Pattern) parse(text string) (timerange.Instant, bool) {
	layout, ok := p.layout()
	t, err := time.Parse(layout, text)
	return timerange.At(t), ok && err == nil && t.Format(layout) == text
}

// instant reports whether the pattern prints an instant of ISO 8601, which names its zone.
func (p Pattern) instant() bool {
	return p == "yyyy-MM-dd'T'HH:mm:ss'Z'" || p == "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"
}

// prefix is the sortable pattern that prints the first characters of what p prints.
func (p Pattern) prefix(characters int) (Pattern, bool) {
	_, sortable := p.layout()
	for end := len(p); sortable && end > 0; end-- {
		layout, ok := p[:end].layout()
		if ok && len(layout) == characters {
			return p[:end], true
		}
	}
	return "", false
}
