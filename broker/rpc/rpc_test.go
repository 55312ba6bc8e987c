package rpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// submit sends one call to a server in front of a handler.
func submit(t *testing.T, handler http.HandlerFunc, call message) (blocks []message, result string, err error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := NewServer(Config{Queries: handler, ClientTimeout: time.Minute, Log: slog.New(slog.DiscardHandler)})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/"+serviceName+"/Submit", grpc.ForceCodec(codec{}))
	must(t, err)
	must(t, stream.SendMsg(&call))
	must(t, stream.CloseSend())
	for {
		var block message
		err := stream.RecvMsg(&block)
		if errors.Is(err, io.EOF) {
			header, err := stream.Header()
			return blocks, strings.Join(header.Get("X-Decant-Result"), ""), err
		}
		if err != nil {
			return blocks, "", err
		}
		blocks = append(blocks, block)
	}
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Decant-Result", "no_view")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

const threeRows = `{"resultTable":{"dataSchema":{"columnNames":["é","n"],"columnDataTypes":["STRING","LONG"]},` +
	`"rows":[["a",9007199254740993],["b",null],["c",3]]},"exceptions":[],"numDocsScanned":7}`

func TestAReplyBecomesBlocks(t *testing.T) {
	call := message{metadata: map[string]string{"blockRowSize": "2", "compression": "none"}}
	blocks, result, err := submit(t, replying(http.StatusOK, threeRows), call)
	must(t, err)
	want := []string{
		`{"exceptions":[],"numDocsScanned":7}`,
		"\x00\x00\x00\x02" + "\x00\x00\x00\x02é\x00\x00\x00\x01n" + "\x00\x00\x00\x06STRING\x00\x00\x00\x04LONG",
		"\x00\x00\x00\x16" + `["a",9007199254740993]` + "\x00\x00\x00\x0a" + `["b",null]`,
		"\x00\x00\x00\x07" + `["c",3]`,
	}
	if len(blocks) != len(want) || result != "no_view" {
		t.Fatalf("got %d blocks with the result %q", len(blocks), result)
	}
	for i, block := range blocks {
		if string(block.content) != want[i] {
			t.Errorf("block %d is %q, want %q", i, block.content, want[i])
		}
	}
	if got := fmt.Sprint(blocks[2].metadata); got != "map[compressedSize:40 compression:NONE encoding:JSON originalSize:40 rowSize:2]" {
		t.Errorf("a block of rows is described as %s", got)
	}
}

func TestRowsAreCompressedByDefault(t *testing.T) {
	blocks, _, err := submit(t, replying(http.StatusOK, threeRows), message{})
	must(t, err)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()
	block := blocks[2]
	rows, err := decoder.DecodeAll(block.content[4:], nil)
	must(t, err)
	if block.metadata["compression"] != "ZSTD" || binary.BigEndian.Uint32(block.content) != 51 || !strings.HasSuffix(string(rows), `["c",3]`) {
		t.Errorf("got %q, described as %v", rows, block.metadata)
	}
}

func TestACallBecomesARequest(t *testing.T) {
	var got string
	handler := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sender, _, _ := net.SplitHostPort(r.RemoteAddr)
		got = fmt.Sprint(sender, " ", r.Method, " ", r.URL, " ", r.Header, " ", string(body))
		fmt.Fprint(w, "{}")
	}
	_, _, err := submit(t, handler, message{content: []byte("SELECT 1"), metadata: map[string]string{
		"authorization": "Basic eDp5", "queryOptions": "timeoutMs=5", "sql": "SELECT 2", "database": "other",
		"encoding": "ARROW", "Accept-Encoding": "gzip", "two words": "x", "Note": "two\r\nlines",
	}})
	must(t, err)
	want := `127.0.0.1 POST /query/sql map[Authorization:[Basic eDp5] Content-Type:[application/json]] {"queryOptions":"timeoutMs=5","sql":"SELECT 1"}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestExceptionsAreOneBlock(t *testing.T) {
	const refusal = `{"exceptions":[{"errorCode":150}]}`
	for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
		blocks, _, err := submit(t, replying(status, refusal), message{})
		if err != nil || len(blocks) != 1 || string(blocks[0].content) != refusal {
			t.Errorf("HTTP %d gave %q (%v)", status, blocks, err)
		}
	}
}

func TestFailuresSendNoBlock(t *testing.T) {
	whole := replying(http.StatusOK, threeRows)
	firstRows, _, _ := strings.Cut(threeRows, `,["c"`)
	aborted := func(w http.ResponseWriter, r *http.Request) {
		replying(http.StatusOK, firstRows)(w, r)
		panic(http.ErrAbortHandler)
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		call    message
		want    codes.Code
	}{
		"no rights":         {handler: replying(http.StatusForbidden, `{"code":403}`), want: codes.PermissionDenied},
		"no broker":         {handler: replying(http.StatusBadGateway, "gone"), want: codes.Unavailable},
		"a reply cut short": {handler: replying(http.StatusOK, firstRows), want: codes.Unavailable},
		"an aborted reply":  {handler: aborted, want: codes.Unavailable},
		"a panic":           {handler: func(http.ResponseWriter, *http.Request) { panic("a fault") }, want: codes.Internal},
		"blocks of no rows": {whole, message{metadata: map[string]string{"blockRowSize": "0"}}, codes.InvalidArgument},
		"SQL in Latin-1":    {whole, message{content: []byte("SELECT '\xe9'")}, codes.InvalidArgument},
	} {
		blocks, _, err := submit(t, c.handler, c.call)
		if status.Code(err) != c.want || len(blocks) > 0 {
			t.Errorf("%s gave %d blocks and %v, want %v", name, len(blocks), err, c.want)
		}
	}
}

func TestALargeReplyWaitsInAFile(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	const rows = 5000
	row := func(i int) string { return fmt.Sprintf(`["%01000d"]`, i) }
	spilt := 0
	handler := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"resultTable":{"dataSchema":{"columnNames":["s"],"columnDataTypes":["STRING"]},"rows":[`, row(0))
		for i := 1; i < rows; i++ {
			fmt.Fprint(w, ",", row(i))
		}
		files, _ := os.ReadDir(scratch)
		spilt = len(files)
		fmt.Fprint(w, `]},"exceptions":[]}`)
	}
	blocks, _, err := submit(t, handler, message{metadata: map[string]string{"compression": "NONE"}})
	must(t, err)

	var got, want []byte
	counted := 0
	for _, block := range blocks[2:] {
		size, _ := strconv.Atoi(block.metadata["rowSize"])
		got, counted = append(got, block.content...), counted+size
	}
	for i := range rows {
		want = appendSized(want, []byte(row(i)))
	}
	if counted != rows || string(got) != string(want) {
		t.Errorf("got %d rows in %d bytes, want %d in %d, in order", counted, len(got), rows, len(want))
	}
	if left, _ := os.ReadDir(scratch); spilt != 1 || len(left) > 0 {
		t.Errorf("%d files were written, and %d are left", spilt, len(left))
	}
}

// stalled is the stream of a client that does not read.
type stalled struct {
	grpc.ServerStream
	ended <-chan struct{}
}

func (s stalled) SendMsg(any) error {
	<-s.ended
	return nil
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	err := Config{ClientTimeout: time.Millisecond}.send(stalled{ended: t.Context().Done()}, message{})
	if status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("got %v", err)
	}
}
