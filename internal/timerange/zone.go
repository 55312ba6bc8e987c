package timerange

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // answers must not depend on the host having a zone database
)

// Zone is a time zone. The zero value is UTC, and equal names give equal Zones.
type Zone struct {
	location *time.Location
}

var (
	zones      sync.Map // name to Zone
	offsetName = regexp.MustCompile(`^[+-](0\d|1[0-4]):[0-5]\d$`)
)

// LoadZone finds a zone by its region name or as an offset such as +09:00.
// Abbreviations are refused, since libraries disagree about them.
func LoadZone(name string) (Zone, error) {
	switch name {
	case "UTC", "GMT", "Etc/UTC", "Etc/GMT", "+00:00":
		return Zone{}, nil
	}
	known, ok := zones.Load(name)
	if !ok {
		location, err := loadLocation(name)
		if err != nil {
			return Zone{}, err
		}
		known, _ = zones.LoadOrStore(name, Zone{location})
	}
	return known.(Zone), nil
}

func loadLocation(name string) (*time.Location, error) {
	if offsetName.MatchString(name) {
		t, err := time.Parse("-07:00", name)
		_, offset := t.Zone()
		return time.FixedZone(name, offset), err
	}
	location, err := time.LoadLocation(name)
	if err != nil || !strings.Contains(name, "/") {
		return nil, fmt.Errorf("unknown time zone %q; use a name such as Asia/Tokyo", name)
	}
	return location, nil
}

func (z Zone) String() string { return z.location.String() }

// MarshalText gives the zone's name.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText loads the zone by name.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	*z, err = LoadZone(string(name))
	return err
}

// period gives the zone's offset at t, and the range around t in which it holds.
func (z Zone) period(t Instant) (offset Instant, holds Range) {
	offset, holds = z.stretch(t)
	// Where rules take over from its table of changes, Go also breaks at each new year.
	for i := 0; i < 2 && holds.Start.Finite(); i++ {
		if earlier, before := z.stretch(holds.Start - 1); earlier == offset {
			holds.Start = before.Start
		}
	}
	for i := 0; i < 2 && holds.End.Finite(); i++ {
		if later, after := z.stretch(holds.End); later == offset {
			holds.End = after.End
		}
	}
	return offset, holds
}

// stretch is period as Go gives it, which may stop short of a change.
func (z Zone) stretch(t Instant) (offset Instant, holds Range) {
	if z.location == nil {
		return 0, Always
	}
	local := t.Time().In(z.location)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	holds = Always
	if !start.IsZero() {
		holds.Start = At(start)
	}
	if !end.IsZero() {
		holds.End = At(end)
	}
	if holds.End <= t { // Go takes a leap year to end after 365 days
		holds.End += Instant(Day)
	}
	return Instant(seconds) * 1000, holds
}

// Instants brackets the instants at which the zone's clocks show wall, a time
// read as if in UTC. The two differ only within a day of a change of the clocks.
func (z Zone) Instants(wall Instant) (earliest, latest Instant) {
	before, _ := z.period(wall - Instant(Day))
	after, _ := z.period(wall + Instant(Day))
	return wall - max(before, after), wall - min(before, after)
}
