package pinot

// SoundMultiStage reports whether the release's multi-stage engine says when it drops
// rows, and has nulls, outer joins and LIMIT. Earlier ones run only simple joins.
func (r Release) SoundMultiStage() bool { return r.AtLeast(1, 2) }
