package catalog

import "decant/internal/timerange"

// Sink is a place outside Pinot that is kept equal to a view. It is stored in its
// view's record, and so ends with it.
type Sink struct {
	ID      ID                `json:"id"`
	Name    string            `json:"name"`
	Created timerange.Instant `json:"created"`

	// A sink has either Brokers and a Topic, or the Path of a folder.
	Brokers []string `json:"brokers,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	Path    string   `json:"path,omitempty"`
}
