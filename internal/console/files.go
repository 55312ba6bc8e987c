package console

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"decant/internal/ddl/apply"
)

// readSources gives the statements of some files and folders. The path - is standard input.
func readSources(paths []string, stdin io.Reader) ([]apply.Source, error) {
	var sources []apply.Source
	room := int64(apply.MaxBytes)
	for _, path := range paths {
		files, err := listFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			data, err := readAtMost(file, stdin, room+1)
			if err != nil {
				return nil, err
			}
			room -= int64(len(data))
			if room < 0 {
				return nil, fmt.Errorf("with %s, the files hold more than %d MiB", file, apply.MaxBytes>>20)
			}
			statements, err := statementsIn(data)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			for _, s := range statements {
				sources = append(sources, apply.Source{SQL: s.text, File: file, Line: s.line})
			}
		}
	}
	return sources, nil
}

// listFiles gives a file itself, or the .sql files at any depth of a folder, in name order. It passes over
// names that begin with a dot, such as .git, editors' lock files, and the copies in a Kubernetes volume.
func listFiles(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !strings.EqualFold(filepath.Ext(inner), ".sql") && !isFolder(inner, entry) {
			continue
		}
		more, err := listFiles(inner)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

// isFolder follows a link, since --prune would drop the views of a folder that was passed over.
func isFolder(path string, entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err != nil || info.IsDir() // reading a broken link reports it
}

func readAtMost(file string, stdin io.Reader, most int64) ([]byte, error) {
	if file == "-" {
		return io.ReadAll(io.LimitReader(stdin, most))
	}
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return io.ReadAll(io.LimitReader(opened, most))
}

// unixLines gives a definition one text, whatever line endings its checkout has.
var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func statementsIn(data []byte) ([]statement, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	script, err := split(unixLines.Replace(text))
	return script.statements, err
}
