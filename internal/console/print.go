package console

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"decant/internal/reason"
)

// cellText is a string without its quotes, or any other value as Pinot wrote it.
func cellText(cell json.RawMessage) string {
	var text string
	if cell[0] != '"' || json.Unmarshal(cell, &text) != nil {
		return string(cell)
	}
	return text
}

// harmless spells out, as JSON would, the characters that can command a terminal
// or reorder what it shows. It keeps line feeds.
func harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// formatTable aligns columns, numbers to the right. A cell may take several lines.
func formatTable(names []string, rows [][]json.RawMessage) string {
	if len(names) == 0 {
		return ""
	}
	grid := make([][][]string, 1+len(rows)) // by row, column and line
	widths, textual := make([]int, len(names)), make([]bool, len(names))
	add := func(row, column int, text string) {
		lines := strings.Split(harmless(text), "\n")
		grid[row] = append(grid[row], lines)
		for _, line := range lines {
			widths[column] = max(widths[column], uniseg.StringWidth(line))
		}
	}
	for column, name := range names {
		add(0, column, name)
		for i, row := range rows {
			add(1+i, column, cellText(row[column]))
			textual[column] = textual[column] || row[column][0] == '"' || row[column][0] == '['
		}
	}
	var rule [][]string
	for _, width := range widths {
		rule = append(rule, []string{strings.Repeat("-", width)})
	}
	var out strings.Builder
	for _, row := range slices.Insert(grid, 1, rule) {
		writeRow(&out, row, widths, textual)
	}
	return out.String()
}

func writeRow(out io.Writer, row [][]string, widths []int, textual []bool) {
	tallest := slices.MaxFunc(row, func(a, b []string) int { return len(a) - len(b) })
	for line := range tallest {
		cells := make([]string, len(row))
		for column, lines := range row {
			if line < len(lines) {
				cells[column] = lines[line]
			}
			if padding := strings.Repeat(" ", widths[column]-uniseg.StringWidth(cells[column])); textual[column] {
				cells[column] += padding
			} else {
				cells[column] = padding + cells[column]
			}
		}
		fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}

// formatJSON writes an array of objects, whose values keep every digit.
func formatJSON(names []string, rows [][]json.RawMessage) string {
	keys := make([]string, len(names))
	for i, name := range names {
		key := name // a reader would keep just one of two columns with the same name
		for n := 2; slices.Contains(keys[:i], key) || key != name && slices.Contains(names, key); n++ {
			key = fmt.Sprintf("%s_%d", name, n)
		}
		keys[i] = key
	}
	objects := make([]string, len(rows))
	for i, row := range rows {
		members := make([]string, len(row))
		for j, cell := range row {
			key, _ := json.Marshal(keys[j]) // strings always marshal
			value, _ := json.Marshal(cell)  // it was parsed from JSON
			members[j] = fmt.Sprintf("%s: %s", key, value)
		}
		objects[i] = "\n  {" + strings.Join(members, ", ") + "}"
	}
	return harmless("[" + strings.Join(objects, ",") + "\n]\n")
}

// formatCSV writes a null as an empty cell.
func formatCSV(names []string, rows [][]json.RawMessage) string {
	if len(names) == 0 {
		return ""
	}
	records := make([][]string, 1+len(rows))
	for column, name := range names {
		records[0] = append(records[0], inert(name))
		for i, row := range rows {
			text := ""
			if string(row[column]) != "null" {
				text = inert(cellText(row[column]))
			}
			records[1+i] = append(records[1+i], text)
		}
	}
	var out strings.Builder
	for _, record := range records {
		if len(record) == 1 && record[0] == "" {
			out.WriteString("\"\"\n") // readers skip an empty line
		} else {
			_ = csv.NewWriter(&out).WriteAll([][]string{record}) // a Builder takes anything
		}
	}
	return out.String()
}

var formula = regexp.MustCompile(`^([\t\r\n]|[\s\pZ]*[-=+@＝＋－＠])`)

// inert puts an apostrophe before text that a spreadsheet would run.
func inert(text string) string {
	if formula.MatchString(text) && !plainNumber.MatchString(text) {
		return "'" + text
	}
	return text
}

// ownStatement is the outcome of a statement that Decant ran itself.
const ownStatement = "STATEMENT"

// summary says how a query was answered.
func (r *Result) summary() string {
	text := fmt.Sprintf("%s in %d ms, %d scanned", plural(len(r.ResultTable.Rows), "row"), r.took.Milliseconds(), r.NumDocsScanned)
	switch mode, view, rewritten := strings.Cut(r.outcome, "; view="); {
	case rewritten && mode == "SPLIT_REWRITE":
		text += ", from the view " + view + " and the base table."
	case rewritten:
		text += ", from the view " + view + "."
	case r.outcome == "":
		text += ". The reply did not come through Decant."
	default:
		text += explain(reason.Code(r.outcome))
	}
	if r.NumGroupsLimitReached || r.PartialResult {
		text += "\nWarning: Pinot says that this result is incomplete."
	}
	return text
}

func explain(code reason.Code) string {
	for _, entry := range reason.All {
		if entry.Code == code {
			return strings.TrimSpace(fmt.Sprintf(". No view was used (%s): %s %s", code, entry.Meaning, entry.Remedy))
		}
	}
	return fmt.Sprintf(" (%s).", code)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
