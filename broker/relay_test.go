package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"decant/internal/pinot"
)

// The head and the tail of a reply from Pinot 1.5.1, with fewer statistics.
const (
	replyHead = `{"resultTable":{"dataSchema":{"columnNames":["k","n"],"columnDataTypes":["STRING","LONG"]},"rows":[`
	replyRow  = `["]},\"<é>\\",9223372036854775807]`
	replyTail = `]},"numRowsResultSet":1,"partialResult":false,"exceptions":[],"brokerId":"Broker_a_8099","tablesQueried":["t"]}`
)

// largeReply has about so many MiB, and takes the memory of one.
func largeReply(mebibytes int) io.Reader {
	rows := strings.Repeat(replyRow+",", 1<<20/len(replyRow))
	pieces := []io.Reader{strings.NewReader(replyHead)}
	for range mebibytes {
		pieces = append(pieces, strings.NewReader(rows))
	}
	return io.MultiReader(append(pieces, strings.NewReader(replyRow+replyTail))...)
}

func relayed(w http.ResponseWriter, body io.Reader, finish error) error {
	reply, err := pinot.OpenStream(&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)})
	if err != nil {
		return err
	}
	defer reply.Close()
	return relay(w, reply, func(fields map[string]json.RawMessage) error {
		fields["tablesQueried"] = json.RawMessage(`["v"]`)
		return finish
	})
}

func decoded(t *testing.T, body []byte) (document map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestARelayedReplyKeepsItsTable(t *testing.T) {
	large, _ := io.ReadAll(largeReply(2))
	padding := fmt.Sprintf(`"trace":%q`, strings.Repeat("x", pinot.MaxHeldReply))
	for name, body := range map[string]string{
		"small":            replyHead + replyRow + replyTail,
		"large":            string(large),
		"the table last":   `{` + padding + `,` + (replyHead + replyRow + "]}}")[1:],
		"a null for table": `{"resultTable":null,` + padding + `}`,
		"no table":         `{` + padding + `}`,
	} {
		t.Run(name, func(t *testing.T) {
			recorder := httptest.NewRecorder()
			if err := relayed(recorder, strings.NewReader(body), nil); err != nil {
				t.Fatal(err)
			}
			want := decoded(t, []byte(body))
			want["tablesQueried"] = []any{"v"}
			if !reflect.DeepEqual(decoded(t, recorder.Body.Bytes()), want) {
				t.Errorf("got %.300s", recorder.Body)
			}
		})
	}
}

func TestALargeReplyThatFailsLateDropsTheConnection(t *testing.T) {
	large, _ := io.ReadAll(largeReply(2))
	afterRow := bytes.LastIndex(large, []byte(","+replyRow))
	for _, length := range []int{afterRow, afterRow + 5, len(large) - len(replyTail) + 2, len(large) - 1} {
		err := relayed(httptest.NewRecorder(), bytes.NewReader(large[:length]), nil)
		if !errors.Is(err, http.ErrAbortHandler) {
			t.Errorf("a reply that lacks its last %d bytes gave %v", len(large)-length, err)
		}
	}
	recorder := httptest.NewRecorder()
	err := relayed(recorder, bytes.NewReader(large), errors.New("a part is missing"))
	if !errors.Is(err, http.ErrAbortHandler) || json.Valid(recorder.Body.Bytes()) {
		t.Errorf("a reply that failed its last check gave %v", err)
	}
}

// heapWatcher drops what is written to it, and notes the most live memory at any 4 MiB of that.
type heapWatcher struct {
	http.ResponseWriter
	written, next int
	peak          uint64
}

func (h *heapWatcher) Write(p []byte) (int, error) {
	h.written += len(p)
	if h.written >= h.next {
		h.peak, h.next = max(h.peak, liveHeap()), h.written+4<<20
	}
	return len(p), nil
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestMemoryDoesNotGrowWithAReply(t *testing.T) {
	const mebibytes = 24
	body, watcher := largeReply(mebibytes), &heapWatcher{ResponseWriter: httptest.NewRecorder()}
	before := liveHeap()
	if err := relayed(watcher, body, nil); err != nil {
		t.Fatal(err)
	}
	t.Logf("relayed %d bytes; the heap went from %d to %d", watcher.written, before, watcher.peak)
	if watcher.written < mebibytes<<20 || watcher.peak > before+4*pinot.MaxHeldReply {
		t.Error("the reply was not streamed")
	}
}
