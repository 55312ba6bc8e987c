package iceberg

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"decant/catalog"
	"decant/internal/local/locallake"
	"decant/internal/sink/allow"
)

// fakeCatalog is a REST catalog of one table on the local disk. It demands a token, and can fail on request.
type fakeCatalog struct {
	*httptest.Server
	folder string

	mu       sync.Mutex
	metadata table.Metadata
	version  int
	settings map[string]string
	// falseStatus, if set, answers the next commit, which succeeds all the same.
	falseStatus int
}

const token = "a-token"

func startCatalog(t *testing.T) *fakeCatalog {
	c := &fakeCatalog{folder: newFolder(t).Folder, settings: map[string]string{}}
	routes := http.NewServeMux()
	route := func(pattern string, handle func(*http.Request) (int, any)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			status, reply := http.StatusUnauthorized, any(nil)
			if r.Header.Get("Authorization") == "Bearer "+token || r.FormValue("client_secret") == "secret" {
				status, reply = handle(r)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	route("POST /v1/oauth/tokens", func(*http.Request) (int, any) {
		return http.StatusOK, map[string]any{"access_token": token, "token_type": "Bearer"}
	})
	route("GET /v1/config", func(*http.Request) (int, any) {
		return http.StatusOK, map[string]any{"defaults": struct{}{}, "overrides": c.settings}
	})
	route("GET /v1/namespaces/shop/tables/orders", func(*http.Request) (int, any) { return c.current() })
	route("POST /v1/namespaces/shop/tables", c.create)
	route("POST /v1/namespaces/shop/tables/orders", c.commit)
	c.Server = httptest.NewServer(routes)
	t.Cleanup(c.Close)
	return c
}

func (c *fakeCatalog) current() (int, any) {
	if c.metadata == nil {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, map[string]any{"metadata": c.metadata, "metadata-location": c.location()}
}

func (c *fakeCatalog) location() string { return "file://" + c.folder + "/" + metadataFile(c.version) }

// store also writes the metadata's file, which is how ClickHouse finds the table.
func (c *fakeCatalog) store(metadata table.Metadata, err error) (int, any) {
	if err != nil {
		return http.StatusConflict, nil
	}
	c.metadata = metadata
	c.version++
	text, _ := json.Marshal(metadata)
	err = errors.Join(os.MkdirAll(filepath.Join(c.folder, "metadata"), 0o755), os.WriteFile(filepath.Join(c.folder, metadataFile(c.version)), text, 0o644))
	if err != nil {
		return http.StatusInternalServerError, nil
	}
	if c.falseStatus != 0 {
		defer func() { c.falseStatus = 0 }()
		return c.falseStatus, nil
	}
	return c.current()
}

func (c *fakeCatalog) create(r *http.Request) (int, any) {
	var request struct {
		Schema     *ice.Schema
		Spec       *ice.PartitionSpec `json:"partition-spec"`
		Properties ice.Properties
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return http.StatusBadRequest, nil
	}
	return c.store(table.NewMetadata(request.Schema, request.Spec, table.UnsortedSortOrder, "file://"+c.folder, request.Properties))
}

func (c *fakeCatalog) commit(r *http.Request) (int, any) {
	var request struct {
		Requirements table.Requirements
		Updates      table.Updates
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return http.StatusBadRequest, nil
	}
	for _, requirement := range request.Requirements {
		if requirement.Validate(c.metadata) != nil {
			return http.StatusConflict, nil
		}
	}
	return c.store(table.UpdateTableMetadata(c.metadata, request.Updates, c.location()))
}

func (c *fakeCatalog) set(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *fakeCatalog) place() locallake.Place {
	return locallake.Place{Catalog: c.URL, Table: "shop.orders", Token: token}
}

func TestRestCatalogWithFilesOnDisk(t *testing.T) {
	t.Parallel()
	c := startCatalog(t)
	source := threeSegments()
	w := source.writer(t, c.place())
	defer w.Close()
	access := w.config.Access
	wantError(t, w.Round(t.Context()), "catalog "+c.URL)
	access.CatalogSecret = "id:secret"
	wantError(t, w.Round(t.Context()), "--sink-folder")
	access.Folders = allow.Folders{filepath.Dir(c.folder)}
	expect(t, w, "the load", source.rows())

	for i, status := range []int{http.StatusGatewayTimeout, http.StatusConflict} {
		source.segments["b"][0].n++
		c.set(func() { c.falseStatus = status })
		wantError(t, w.Round(t.Context()), "commit to the Iceberg table")
		source.reads = nil
		expect(t, w, "a commit that seemed to fail", source.rows())
		if snapshots := len(openTable(t, w).Metadata().Snapshots()); snapshots != 2+i || len(source.reads) > 0 {
			t.Errorf("after HTTP %d the change was made again: there are %d snapshots, and %v was read", status, snapshots, source.reads)
		}
	}
	wantRows(t, "through the catalog", locallake.Read(t, c.place())[0], source.rows())
}

func TestACatalogCannotSendASinkElsewhere(t *testing.T) {
	c := startCatalog(t)
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	for phrase, settings := range map[string]map[string]string{
		"--sink-catalog":        {"uri": elsewhere.URL},
		"--sink-s3-credentials": {"rest.sigv4-enabled": "true"},
	} {
		c.set(func() { c.settings = settings })
		w := threeSegments().writer(t, c.place())
		w.config.Access.CatalogSecret = "Bearer " + token
		wantError(t, w.Round(t.Context()), phrase)
		w.Close()
	}
	if reached.Load() {
		t.Error("the sink went to a server that is not allowed")
	}
}

func TestOnlyAllowedPlacesPass(t *testing.T) {
	folder := newFolder(t).Folder
	access := &Access{Folders: allow.Folders{filepath.Dir(folder)}}
	must(t, access.AllowCatalog("https://Catalog.test/api/"))
	must(t, access.AllowS3("s3://bucket/lake/"))
	must(t, access.Check(catalog.Sink{Catalog: "https://catalog.test/api", Table: "a.b.c"}))
	for phrase, sink := range map[string]catalog.Sink{
		"--sink-catalog": {Catalog: "https://catalog.test/api/../other", Table: "a.b"},
		"no user":        {Catalog: "https://user:secret@catalog.test/api", Table: "a.b"},
		"namespace.name": {Catalog: "https://catalog.test/api", Table: "a/../b"},
		"--sink-folder":  {Path: "/elsewhere"},
		"must escape":    {Path: folder + " 1"},
	} {
		wantError(t, access.Check(sink), phrase)
	}
	for location, phrase := range map[string]string{
		"s3://bucket/lakes/t": "--sink-s3", "s3://bucket/lake/../t": "neither", "gs://bucket/lake/t": "neither", "file://" + folder + "/../..": "--sink-folder",
	} {
		_, err := access.openStore(location)
		wantError(t, err, phrase)
	}
	for _, whole := range []string{"s3://bucket/lake/t2/data", "s3://bucket/lake/t/../u/data"} {
		wantError(t, (&files{location: "s3://bucket/lake/t"}).Remove(whole), "outside the table's location")
	}
}

func TestOnlyTheFirstCatalogGetsTheSecret(t *testing.T) {
	access := &Access{CatalogSecret: "id:secret"}
	must(t, access.AllowCatalog("https://first.test/api"))
	must(t, access.AllowCatalog("https://second.test/api"))
	for address, want := range map[string]string{"https://First.test/api": "id:secret", "https://second.test/api": "", "http://first.test/api": ""} {
		if got := access.secretFor(address); got != want {
			t.Errorf("%s gets %q, want %q", address, got, want)
		}
	}
}
