package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// S3 is an S3-compatible store. Its client is made from these fields alone: the SDK's
// own search for settings and credentials would ask the machine's metadata service.
type S3 struct {
	// Endpoint is empty for Amazon's.
	Endpoint string
	Region   string
	// Keys is asked before each request, so that they can be renewed.
	Keys func() (Keys, error)
}

// Keys sign requests.
type Keys struct{ ID, Secret, SessionToken string }

// Retrieve makes S3 the SDK's provider of credentials.
func (s S3) Retrieve(context.Context) (aws.Credentials, error) {
	if s.Keys == nil {
		return aws.Credentials{}, errors.New("there are no keys for S3; the operator can give them with --sink-s3-credentials")
	}
	keys, err := s.Keys()
	return aws.Credentials{AccessKeyID: keys.ID, SecretAccessKey: keys.Secret, SessionToken: keys.SessionToken}, err
}

// s3Timeout bounds one request, with its body.
const s3Timeout = 10 * time.Minute

// open takes a table's location as bucket/folder.
func (s S3) open(location string, transport http.RoundTripper) store {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	options := s3.Options{
		Region: s.Region, Credentials: s, HTTPClient: &http.Client{Transport: transport, Timeout: s3Timeout, CheckRedirect: stay},
		// Not every store knows Amazon's newer checksums.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if s.Endpoint != "" {
		options.BaseEndpoint = &s.Endpoint
		options.UsePathStyle = true
	}
	bucket, folder, _ := strings.Cut(location, "/")
	return &s3Store{client: s3.New(options), bucket: bucket, folder: folder}
}

type s3Store struct {
	client         *s3.Client
	bucket, folder string
}

func (s *s3Store) key(name string) *string { return new(path.Join(s.folder, name)) }

func (s *s3Store) close() {}

// open fetches metadata whole, since it is read in small steps. Of a data file, often only the footer is wanted.
func (s *s3Store) open(ctx context.Context, name string) (iceio.File, error) {
	if path.Ext(name) != ".parquet" {
		content, err := s.get(ctx, name, nil)
		return object{io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}, err
	}
	head, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", name, err)
	}
	readAt := func(into []byte, offset int64) (int, error) {
		content, err := s.get(ctx, name, new(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(into))-1)))
		if err == nil && len(content) != len(into) {
			return 0, fmt.Errorf("read %s: the store gave %d bytes for %d", name, len(content), len(into))
		}
		return copy(into, content), err
	}
	return object{io.NewSectionReader(readerAt(readAt), 0, aws.ToInt64(head.ContentLength))}, nil
}

func (s *s3Store) get(ctx context.Context, name string, byteRange *string) ([]byte, error) {
	reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: s.key(name), Range: byteRange})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

type readerAt func([]byte, int64) (int, error)

func (f readerAt) ReadAt(into []byte, offset int64) (int, error) { return f(into, offset) }

// object is an open file in S3.
type object struct{ *io.SectionReader }

func (object) Close() error               { return nil }
func (object) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

// create collects the file on disk, and uploads it when it is closed.
func (s *s3Store) create(ctx context.Context, name string) (io.WriteCloser, error) {
	scratch, err := os.CreateTemp("", "decant-sink-*")
	if err != nil {
		return nil, fmt.Errorf("make a scratch file for an upload: %w; set TMPDIR to a folder that Decant may write to", err)
	}
	_ = os.Remove(scratch.Name()) // so that a crash leaves nothing, where the system allows it
	return fileWriter{Writer: scratch, close: func() error {
		defer os.Remove(scratch.Name()) // on the systems that did not allow it earlier
		defer scratch.Close()
		if _, err := scratch.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if _, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: s.key(name), Body: scratch}); err != nil {
			return fmt.Errorf("upload %s: %w", name, err)
		}
		return nil
	}}, nil
}

func (s *s3Store) remove(ctx context.Context, name string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: s.key(name)})
	return err
}

func (s *s3Store) list(ctx context.Context, prefix string) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	whole := s.key(prefix)
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: whole})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Contents {
			rest, ok := strings.CutPrefix(aws.ToString(listed.Key), *whole)
			if ok && listed.LastModified != nil {
				times[prefix+rest] = *listed.LastModified
			}
		}
	}
	return times, nil
}
