package catalog

import "decant/internal/timerange"

// Edition is a view's rows as of one moment. It is what a read by name, a stacked view
// and a sink see of the storage table. It is not changed in place.
type Edition struct {
	// AsOf is a time before which every change to the inputs is in the rows.
	AsOf timerange.Instant `json:"asOf"`
	// Buckets hold the rows, in time order.
	Buckets []*Bucket `json:"buckets"`
	// Live says that the rows include those that no fingerprinted bucket holds, such as
	// those of consuming segments.
	Live bool `json:"live,omitempty"`
}

// Edition is the view as its last finished pass left it, or nil before the first.
func (e *Entry) Edition() *Edition {
	if e.LastPass == 0 {
		return nil
	}
	return &Edition{AsOf: e.LastPass, Buckets: e.Buckets, Live: !e.HasStates()}
}
