package catalog

import (
	"encoding/json"
	"strconv"

	"decant/internal/timerange"
)

// Home is where a catalog is kept and served.
type Home struct {
	// Store is the absolute path of the catalog's file, or ZooKeeper.
	Store string `json:"store"`
	// Host and Listen are the machine and the address of the one instance that serves a file.
	Host   string `json:"host,omitempty"`
	Listen string `json:"listen,omitempty"`
	// Folder is the file's folder as it was given, if that depends on the working directory.
	Folder string `json:"folder,omitempty"`
}

// Same reports whether two homes are taken for one Decant's. They are if they share a store
// or an address, as no two in use can, or would share a store but for the working directory.
func (h Home) Same(other Home) bool {
	sameStore := h.Store != "" && h.Store == other.Store
	sameAddress := h.Listen != "" && h.Listen == other.Listen
	sameFolder := h.Folder != "" && h.Folder == other.Folder
	return h.Host == other.Host && (sameStore || sameAddress || sameFolder)
}

func (h Home) String() string {
	switch {
	case h.Store == "":
		return "a place that was not recorded"
	case h.Host == "":
		return h.Store
	}
	return h.Store + " on " + h.Host
}

// Label is what a storage table's config says of its view, so that the view can be made
// again without the catalog.
type Label struct {
	Owner ID
	// Create is the view's CREATE statement.
	Create string
	// Related are the statements for the view's indexes, pause and sinks, and for the
	// plain views that it reads or that read it.
	Related []string
	// Altered names the properties in Create that ALTER set. Each has the value that the
	// view's definition gave it, which is empty if the definition did not name it.
	Altered map[string]string
	Home    Home
	// Created is zero in a label that was written once and not kept up to date.
	Created timerange.Instant
}

// The keys of a Label among a table's custom settings.
const (
	OwnerSetting   = "decant.catalog"
	DDLSetting     = "decant.ddl"
	relatedSetting = "decant.related"
	alteredSetting = "decant.altered"
	homeSetting    = "decant.home"
	createdSetting = "decant.created"
)

// ReadLabel reads a table's custom settings. What it cannot read stays zero.
func ReadLabel(settings map[string]string) Label {
	label := Label{Owner: ID(settings[OwnerSetting]), Create: settings[DDLSetting]}
	_ = json.Unmarshal([]byte(settings[relatedSetting]), &label.Related)
	_ = json.Unmarshal([]byte(settings[alteredSetting]), &label.Altered)
	_ = json.Unmarshal([]byte(settings[homeSetting]), &label.Home)
	created, _ := strconv.ParseInt(settings[createdSetting], 10, 64)
	label.Created = timerange.Instant(created)
	return label
}

// TakenFrom reports whether the table of one of a catalog's views bears another id, as it
// does once a copy of that catalog has been recovered.
func (l Label) TakenFrom(catalog ID) bool { return l.Owner != "" && l.Owner != catalog }

// Settings gives the label as a table's custom settings.
func (l Label) Settings() map[string]string {
	related, _ := json.Marshal(l.Related) // none of these holds anything that fails
	altered, _ := json.Marshal(l.Altered)
	home, _ := json.Marshal(l.Home)
	return map[string]string{
		OwnerSetting: string(l.Owner), DDLSetting: l.Create, relatedSetting: string(related), alteredSetting: string(altered),
		homeSetting: string(home), createdSetting: strconv.FormatInt(int64(l.Created), 10),
	}
}

// Label is the label of a view's table, with the statement that first made the view and no related ones.
func (c *Catalog) Label(view *View) Label {
	return Label{Owner: c.ID(), Create: view.Storage.Config.Metadata.Custom[DDLSetting], Home: c.Home, Created: view.Created}
}
