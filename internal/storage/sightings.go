package storage

import (
	"maps"
	"slices"
	"time"
)

// sightings is when each of some parts or tables was first seen in a state.
type sightings map[string]time.Time

// renew forgets those that are not among names, and adds the new ones.
func (s sightings) renew(names []string, now time.Time) {
	seen := setOf(names)
	maps.DeleteFunc(s, func(name string, _ time.Time) bool { return !seen[name] })
	for name := range seen {
		if _, known := s[name]; !known {
			s[name] = now
		}
	}
}

// until lists those that were first seen no later than a time.
func (s sightings) until(limit time.Time) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return s[name].After(limit) })
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
