// Package progress shows how far a slow step has come: as a bar on a terminal,
// and as a few plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Bar shows nothing until it is first set.
type Bar struct {
	out      io.Writer
	label    string
	drawn    *progressbar.ProgressBar
	quarters int
}

// New makes a Bar. The label says what is counted, such as "buckets built".
func New(out io.Writer, label string) *Bar { return &Bar{out: out, label: label} }

// Set shows that done of total steps are done.
func (b *Bar) Set(done, total int) {
	if total <= 0 {
		return
	}
	if !IsTerminal(b.out) || os.Getenv("TERM") == "dumb" {
		if quarters := 4 * done / total; quarters > b.quarters && done < total {
			b.quarters = quarters
			fmt.Fprintf(b.out, "  %d of %d %s\n", done, total, b.label)
		}
		return
	}
	if b.drawn == nil || b.drawn.GetMax() != total {
		b.Close()
		b.drawn = progressbar.NewOptions(total, progressbar.OptionSetWriter(b.out), progressbar.OptionSetDescription("  "+b.label),
			progressbar.OptionSetWidth(30), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	}
	_ = b.drawn.Set(done) // a bar that cannot be drawn stops no work
}

// Close takes the bar off the screen.
func (b *Bar) Close() {
	if b.drawn != nil {
		_ = b.drawn.Clear() // as above
	}
}
