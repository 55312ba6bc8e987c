package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"
	icatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"decant/catalog"
	"decant/internal/sink/allow"
)

// folderHome keeps a table's metadata in its own folder, as Hadoop tables do: a commit is the
// making of the next numbered file, which only one writer can do.
type folderHome struct {
	folders allow.Folders
	path    string
}

const (
	metadataSuffix = ".metadata.json"
	hintFile       = "metadata/version-hint.text"
)

func metadataFile(version int) string { return "metadata/v" + strconv.Itoa(version) + metadataSuffix }

func (h *folderHome) close() {}

// load also mends the hint, which a crash may have left one commit behind.
func (h *folderHome) load(context.Context) (loaded, error) {
	root, err := h.folders.Open(h.path)
	if err != nil {
		return loaded{}, err
	}
	defer root.Close()
	found, version, err := h.latest(root)
	if err != nil || found.metadata.Properties()[sourceProperty] == "" {
		return found, err
	}
	return found, writeHint(root, version)
}

// latest goes by the files, since the hint is only that.
func (h *folderHome) latest(root *os.Root) (found loaded, version int, err error) {
	entries, err := fs.ReadDir(root.FS(), "metadata")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, 0, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || !strings.Contains(name, metadataSuffix) {
			continue
		}
		number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "v"), metadataSuffix))
		if err != nil {
			return found, 0, fmt.Errorf("someone else has written metadata/%s in %s; give the sink a folder of its own", name, h.path)
		}
		version = max(version, number)
	}
	if version == 0 {
		return found, 0, icatalog.ErrNoSuchTable
	}
	found.location = h.path + "/" + metadataFile(version)
	text, err := root.ReadFile(metadataFile(version))
	if err == nil {
		found.metadata, err = table.ParseMetadataBytes(text)
	}
	if err != nil {
		return found, 0, fmt.Errorf("read %s: %w", found.location, err)
	}
	if found.metadata.Location() != h.path {
		return found, 0, fmt.Errorf("the Iceberg table in %s names its files in %s; move it back, or give the sink a folder of its own", h.path, found.metadata.Location())
	}
	return found, version, nil
}

func (h *folderHome) create(_ context.Context, schema *ice.Schema, spec *ice.PartitionSpec, properties ice.Properties) (loaded, error) {
	root, err := h.folders.Open(h.path)
	if err != nil {
		return loaded{}, err
	}
	defer root.Close()
	metadata, err := table.NewMetadata(schema, spec, table.UnsortedSortOrder, h.path, properties)
	if err != nil {
		return loaded{}, err
	}
	return h.publish(root, metadata, 1)
}

func (h *folderHome) commit(_ context.Context, requirements []table.Requirement, updates []table.Update) (loaded, error) {
	root, err := h.folders.Open(h.path)
	if err != nil {
		return loaded{}, notCommitted(err)
	}
	defer root.Close()
	current, version, err := h.latest(root)
	for i := 0; err == nil && i < len(requirements); i++ {
		err = requirements[i].Validate(current.metadata)
	}
	if err != nil {
		return loaded{}, notCommitted(err)
	}
	next, err := table.UpdateTableMetadata(current.metadata, updates, current.location)
	if err != nil {
		return loaded{}, notCommitted(err)
	}
	return h.publish(root, next, version+1)
}

func notCommitted(cause error) error { return fmt.Errorf("%w: %w", table.ErrCommitFailed, cause) }

// publish links a whole file to the version's name, which fails if that is taken.
func (h *folderHome) publish(root *os.Root, metadata table.Metadata, version int) (loaded, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return loaded{}, notCommitted(err)
	}
	draft, err := writeDraft(root, text)
	defer func() { _ = root.Remove(draft) }() // Its other name stays.
	if err != nil {
		return loaded{}, notCommitted(err)
	}
	// Over a network, a link that was made may still be reported as taken. So the outcome of a failure is unknown.
	if err := root.Link(draft, metadataFile(version)); err != nil {
		return loaded{}, err
	}
	syncFolder(root, "metadata")
	return loaded{metadata: metadata, location: h.path + "/" + metadataFile(version)}, writeHint(root, version)
}

func writeHint(root *os.Root, version int) error {
	text := strconv.Itoa(version)
	written, _ := root.ReadFile(hintFile) // One that cannot be read is written again.
	if string(written) == text {
		return nil
	}
	draft, err := writeDraft(root, []byte(text))
	if err == nil {
		err = root.Rename(draft, hintFile)
	}
	if err != nil {
		_ = root.Remove(draft)
	}
	return err
}

// writeDraft writes a file that readers ignore.
func writeDraft(root *os.Root, content []byte) (name string, err error) {
	name = "metadata/.decant-" + string(catalog.NewID())
	out, err := diskStore{root}.create(context.Background(), name)
	if err != nil {
		return name, err
	}
	_, err = out.Write(content)
	return name, errors.Join(err, out.Close())
}
