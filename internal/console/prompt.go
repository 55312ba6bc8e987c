package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"
)

const firstPrompt, nextPrompt = "decant> ", "     -> "

// prompt reads statements from the terminal that s.In is. A failure does not end it.
func (s *session) prompt(ctx context.Context) error {
	editor := newEditor(s.In.(*os.File), s.Status)
	fmt.Fprintf(s.Status, "Statements go to %s. End each with a semicolon; Ctrl-D leaves.\n", s.client.url)
	for {
		statements, err := editor.readStatements()
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(s.Status)
			return nil
		} else if err != nil {
			return err
		}
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		s.printed = false
		if err := s.runAll(running, statements); running.Err() != nil {
			fmt.Fprintln(s.Status, "Cancelled.")
		} else if err != nil {
			fmt.Fprintln(s.Status, "Error:", harmless(err.Error()))
		}
		stop()
	}
}

// editor reads lines with editing keys and a history.
type editor struct {
	*term.Terminal
	fd      int
	keys    *keyboard
	history *history
}

func newEditor(in *os.File, out io.Writer) *editor {
	e := &editor{fd: int(in.Fd()), keys: &keyboard{in: in}, history: loadHistory()}
	e.Terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e.keys, out}, firstPrompt)
	e.History = e.history
	return e
}

// readStatements reads lines until they end a statement.
func (e *editor) readStatements() ([]statement, error) {
	cooked, err := term.MakeRaw(e.fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(e.fd, cooked) }() // the terminal is gone
	if width, height, err := term.GetSize(e.fd); err == nil && width > 0 {
		_ = e.SetSize(width, height) // it only repaints
	}
	for text, prompt := "", firstPrompt; ; {
		e.SetPrompt(prompt)
		line, err := e.ReadLine()
		if err != nil {
			return nil, err
		}
		if e.keys.interrupted {
			e.keys.interrupted = false
			return nil, nil
		}
		if text == "" && slices.Contains([]string{"exit", "quit", `\q`}, strings.ToLower(strings.Trim(line, " ;"))) {
			return nil, io.EOF
		}
		text, prompt = text+line+"\n", nextPrompt
		if script, err := split(text); err == nil && script.finished {
			e.history.remember(oneLine(text))
			return script.statements, nil
		}
	}
}

// keyboard makes Ctrl-C drop the statement, where the editor would end the input,
// and a pasted tab a space, where the editor would join the words around it.
type keyboard struct {
	in          io.Reader
	pending     []byte
	interrupted bool
}

func (k *keyboard) Read(out []byte) (int, error) {
	if len(k.pending) == 0 {
		var key [1]byte
		if _, err := io.ReadFull(k.in, key[:]); err != nil {
			return 0, err
		}
		const ctrlC, ctrlE = 3, 5
		k.pending = key[:]
		switch key[0] {
		case ctrlC:
			k.pending, k.interrupted = []byte{ctrlE, '^', 'C', '\r'}, true
		case '\t':
			k.pending[0] = ' '
		}
	}
	n := copy(out, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

// oneLine gives statements in a form that the editor can recall, or nothing if a
// string in them spans lines.
func oneLine(text string) string {
	var out strings.Builder
	for gap := false; text != ""; {
		length, blank := nextToken(text)
		if length < 0 || !blank && strings.Contains(text[:length], "\n") {
			return ""
		}
		if blank && !strings.HasPrefix(text, "/*+") {
			gap = out.Len() > 0
		} else {
			if gap {
				out.WriteByte(' ')
			}
			out.WriteString(strings.ReplaceAll(text[:length], "\n", " "))
			gap = false
		}
		text = text[length:]
	}
	return out.String()
}

// history holds whole statements, oldest first, and keeps them from one run to the
// next if it can.
type history struct {
	file    string
	entries []string
}

func loadHistory() *history {
	h := &history{}
	if cache, err := os.UserCacheDir(); err == nil {
		h.file = filepath.Join(cache, "decant", "sql-history")
		data, _ := os.ReadFile(h.file) // there is none at first
		h.entries = strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	}
	return h
}

// Add ignores the single lines that the editor offers.
func (h *history) Add(string)        {}
func (h *history) Len() int          { return len(h.entries) }
func (h *history) At(age int) string { return h.entries[len(h.entries)-1-age] }

func (h *history) remember(entry string) {
	const most = 500
	if entry == "" || h.Len() > 0 && h.At(0) == entry {
		return
	}
	h.entries = append(h.entries[max(0, len(h.entries)-most+1):], entry)
	if h.file != "" && os.MkdirAll(filepath.Dir(h.file), 0o700) == nil {
		_ = os.WriteFile(h.file, []byte(strings.Join(h.entries, "\n")+"\n"), 0o600) // the prompt works without it
	}
}
