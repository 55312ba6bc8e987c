// Package quirk is the one table of the ways in which Pinot's releases and its two engines
// differ from each other, or from SQL. Other code asks whether a quirk is present by its
// name, and never compares releases.
package quirk

import "fmt"

// Release is a version of Pinot. The zero Release comes before all others.
type Release struct {
	Major, Minor int
}

// ParseRelease reads the start of a version such as 1.5.1-SNAPSHOT.
func ParseRelease(version string) (Release, error) {
	var r Release
	_, err := fmt.Sscanf(version, "%d.%d", &r.Major, &r.Minor)
	return r, err
}

// AtLeast reports whether r is major.minor or later. It is for this package and for tests.
func (r Release) AtLeast(major, minor int) bool {
	return r.Major > major || r.Major == major && r.Minor >= minor
}

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// Has reports whether the release has a quirk, in whichever engine the quirk belongs to.
func (r Release) Has(q Quirk) bool {
	began := r.AtLeast(q.since.Major, q.since.Minor)
	ended := q.before != Release{} && r.AtLeast(q.before.Major, q.before.Minor)
	return began && !ended
}

// Profile is one engine of one release. The zero Profile is the earliest single-stage engine.
type Profile struct {
	release    Release
	multiStage bool
}

// ProfileOf gives the profile of a release's multi-stage or single-stage engine.
func ProfileOf(release Release, multiStage bool) Profile {
	return Profile{release: release, multiStage: multiStage}
}

// Has reports whether this engine of this release has a quirk.
func (p Profile) Has(q Quirk) bool {
	inEngine := q.engine == anyEngine || (q.engine == multiStage) == p.multiStage
	return inEngine && p.release.Has(q)
}

// Quirk is one behaviour or capability that only some releases or one engine has.
type Quirk struct {
	engine engine
	since  Release // the first release that has it; zero if the earliest does
	before Release // the first release that lacks it again; zero if the latest has it
	// seen names the release on which the behaviour was met, and says how it showed.
	seen string
}

type engine int

const (
	anyEngine engine = iota // both engines, or a part of Pinot that is neither
	singleStage
	multiStage
)
