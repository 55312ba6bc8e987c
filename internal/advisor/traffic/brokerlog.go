package traffic

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Logged is a query in a broker's log.
type Logged struct {
	SQL        string
	Took       time.Duration
	MultiStage bool
}

var (
	// A broker logs a query when it arrives and, with its figures, when it is answered.
	arrival = regexp.MustCompile(`SQL query for request (\d+): `)
	answer  = regexp.MustCompile(`requestId=(\d+),.*?timeMs=(\d+),(?:.*?,)??query=`)
	// entryStart tells another entry, or a stack trace, from the next line of a query.
	entryStart = regexp.MustCompile(`^\W?\d{2,4}[-/:]\d\d[-/:]\d\d|^\W?(TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b|^[\w.$]+(Exception|Error)\b`)
)

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// logLines undoes what a terminal or a log collector adds: colours, and JSON around each entry.
func logLines(text string) []string {
	lines := strings.SplitAfter(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(colourCode.ReplaceAllString(text, "")), "\n")
	for i, line := range lines {
		var entry struct{ Message, Log string }
		if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &entry) == nil {
			lines[i] = cmp.Or(entry.Log, "INFO "+entry.Message+"\n") // a container's Log is one line, and a Message a whole entry
		}
	}
	return lines
}

// ReadBrokerLog finds the queries in a Pinot broker's log, each once. It gives none for any other text.
func ReadBrokerLog(text string) []Logged {
	var queries []Logged
	arrived, open := map[string]int{}, -1
	for _, line := range logLines(text) {
		match := answer.FindStringSubmatchIndex(line)
		if match != nil {
			millis, _ := strconv.ParseInt(line[match[4]:match[5]], 10, 32) // too long a time is the longest
			id, figures := line[match[2]:match[3]], line[:match[1]]
			i, known := arrived[id]
			delete(arrived, id) // a restarted broker uses it again
			open = -1
			if !known { // otherwise the first entry has the text, and never cuts it short
				i, open, queries = len(queries), len(queries), append(queries, Logged{SQL: line[match[1]:]})
			}
			queries[i].Took, queries[i].MultiStage = time.Duration(millis)*time.Millisecond, strings.Contains(figures, "queryEngine=multiStage")
		} else if match := arrival.FindStringSubmatchIndex(line); match != nil {
			open, queries = len(queries), append(queries, Logged{SQL: line[match[1]:]})
			arrived[line[match[2]:match[3]]] = open
		} else if entryStart.MatchString(line) {
			open = -1
		} else if open >= 0 {
			queries[open].SQL += line
		}
	}
	return queries
}
