package calls

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Segment is a segment that Pinot has built. Editing its files and uploading them
// costs far less than having Pinot build another.
type Segment struct {
	name  string
	files map[string][]byte
}

// The files of a segment in Pinot's format v3.
const (
	propertiesFile = "metadata.properties"
	creationFile   = "creation.meta"
	indexesFile    = "columns.psf"
	indexMapFile   = "index_map"
)

// Download fetches one of the table's segments from the controller.
func (t *Table) Download(ctx context.Context, name string) (Segment, error) {
	packed, err := t.exchange(ctx, http.MethodGet, "/segments/"+string(t.name)+"/"+name, "application/json", http.NoBody)
	if err != nil {
		return Segment{}, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return Segment{}, err
	}
	segment := Segment{name: name, files: map[string][]byte{}}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return segment, nil
		}
		if err != nil {
			return Segment{}, err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		segment.files[path.Base(header.Name)], err = io.ReadAll(archive)
		if err != nil {
			return Segment{}, err
		}
	}
}

// Upload adds a segment to the table. It does not wait until a broker has its rows.
func (t *Table) Upload(ctx context.Context, segment Segment) error {
	segment = segment.clone()
	segment.setProperty("segment.table.name", string(t.name))
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("segment", segment.name+".tar.gz")
	if err != nil {
		return err
	}
	if err := errors.Join(segment.pack(file), form.Close()); err != nil {
		return err
	}
	_, err = t.exchange(ctx, http.MethodPost, "/v2/segments?tableName="+string(t.name), form.FormDataContentType(), &body)
	return err
}

func (s Segment) pack(to io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(to, gzip.NoCompression) // the level is valid
	archive := tar.NewWriter(zipped)
	// A server takes the first entry for the segment's folder.
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: s.name + "/", Mode: 0o755}); err != nil {
		return err
	}
	for name, content := range s.files {
		if err := archive.WriteHeader(&tar.Header{Name: s.name + "/v3/" + name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

var starTreeProperties = regexp.MustCompile(`(?m)^startree\..*\n`)

// WithoutStarTree gives a segment with the same rows and no star-tree index.
func (s Segment) WithoutStarTree() Segment {
	s = s.clone()
	delete(s.files, "star_tree_index")
	delete(s.files, "star_tree_index_map")
	s.files[propertiesFile] = starTreeProperties.ReplaceAll(s.files[propertiesFile], nil)
	return s
}

// Copyable clears the first four digits of a record's correlation id, where Copy writes its number.
func (r Record) Copyable() Record {
	r.Correlation &= 1<<32 - 1
	return r
}

// Copy gives a segment of other calls: they start later, and their correlation ids begin with
// the copy's number. The original must hold Copyable records, and have no star-tree.
// Only two dictionaries change, and both stay sorted, so every other index stays true.
func (s Segment) Copy(number uint16, later time.Duration) (Segment, error) {
	s = s.clone()
	s.name = fmt.Sprint(s.name, "_", number)
	s.setProperty("segment.name", s.name)
	s.files[indexesFile] = slices.Clone(s.files[indexesFile])
	if err := errors.Join(s.delay(later), s.renumber(number)); err != nil {
		return Segment{}, err
	}
	// The file opens with the checksum by which Pinot tells segments apart.
	s.files[creationFile] = slices.Clone(s.files[creationFile])
	binary.BigEndian.PutUint64(s.files[creationFile], uint64(crc32.ChecksumIEEE(s.files[indexesFile])))
	return s, nil
}

func (s Segment) delay(by time.Duration) error {
	const width = 8
	times, err := s.dictionary(timeColumn, width)
	if err != nil {
		return err
	}
	for entry := range slices.Chunk(times, width) {
		binary.BigEndian.PutUint64(entry, binary.BigEndian.Uint64(entry)+uint64(by.Milliseconds()))
	}
	first := fmt.Sprint(binary.BigEndian.Uint64(times))
	last := fmt.Sprint(binary.BigEndian.Uint64(times[len(times)-width:]))
	s.setProperty("segment.start.time", first)
	s.setProperty("segment.end.time", last)
	s.setBounds(timeColumn, first, last)
	return nil
}

func (s Segment) renumber(number uint16) error {
	const width = 12
	ids, err := s.dictionary(correlationColumn, width)
	if err != nil {
		return err
	}
	prefix := fmt.Sprintf("%04x", number)
	for id := range slices.Chunk(ids, width) {
		if !bytes.HasPrefix(id, []byte("0000")) {
			return fmt.Errorf("the correlation id %q leaves no room for a copy's number", id)
		}
		copy(id, prefix)
	}
	s.setBounds(correlationColumn, string(ids[:width]), string(ids[len(ids)-width:]))
	return nil
}

// dictionary gives a column's sorted values, in place.
func (s Segment) dictionary(column string, width int) ([]byte, error) {
	const marker = 8 // the bytes that open every index
	start := s.number(indexMapFile, column+".dictionary.startOffset")
	size := s.number(indexMapFile, column+".dictionary.size")
	values := s.number(propertiesFile, "column."+column+".cardinality")
	if values == 0 || size != marker+values*width || start+size > len(s.files[indexesFile]) {
		return nil, fmt.Errorf("segment %s has no dictionary of %d-byte values for %s", s.name, width, column)
	}
	return s.files[indexesFile][start+marker : start+size], nil
}

func propertyLine(key string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(key) + ` ?= ?(.*)$`)
}

// number gives 0 for a key that the file lacks.
func (s Segment) number(file, key string) int {
	match := propertyLine(key).FindSubmatch(s.files[file])
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(string(match[1]))
	return number
}

func (s Segment) setProperty(key, value string) {
	s.files[propertiesFile] = propertyLine(key).ReplaceAllLiteral(s.files[propertiesFile], []byte(key+" = "+value))
}

func (s Segment) setBounds(column, least, greatest string) {
	s.setProperty("column."+column+".minValue", least)
	s.setProperty("column."+column+".maxValue", greatest)
}

// clone shares the files' contents, so an edit must replace a file and not write into it.
func (s Segment) clone() Segment {
	return Segment{name: s.name, files: maps.Clone(s.files)}
}
