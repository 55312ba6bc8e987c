package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"decant/internal/timerange"
)

func TestJSONLog(t *testing.T) {
	var out bytes.Buffer
	log := (&serverFlags{LogFormat: "json"}).logger(&out)
	log.Debug("too fine")
	log.Warn("two\nlines", "bucket", timerange.Always, "took", time.Second, "error", errors.New(`a "fault"`), "rows", 3)
	var got struct {
		Time                            time.Time
		Level, Msg, Bucket, Took, Error string
		Rows                            int
	}
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || bytes.Count(out.Bytes(), []byte("\n")) != 1 ||
		got.Level != "WARN" || got.Bucket != timerange.Always.String() || got.Took != "1s" || got.Error != `a "fault"` || got.Rows != 3 {
		t.Errorf("%v: %s", err, &out)
	}
}
