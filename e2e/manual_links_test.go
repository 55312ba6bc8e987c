package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// manualPages gives the text of each page, without its blocks of code, by its path.
func manualPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../*.md", "../docs/*.md"} {
		paths, err := filepath.Glob(pattern)
		must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			pages[path] = codeBlock.ReplaceAllString(string(text), "")
		}
	}
	return pages
}

func hasAnchor(page, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages := manualPages(t)
	for path, page := range pages {
		for _, link := range localLink.FindAllStringSubmatch(page, -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to a missing file: %v", path, err)
			} else if anchor != "" && !hasAnchor(pages[target], anchor) {
				t.Errorf("%s links to #%s, which %s lacks", path, anchor, target)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	pages := manualPages(t)
	readme := filepath.Join("..", "README.md")
	for path := range pages {
		link := "(" + strings.TrimPrefix(filepath.ToSlash(path), "../") + ")"
		if path != readme && !strings.Contains(pages[readme], link) {
			t.Errorf("the README has no link %s", link)
		}
	}
}

func TestEveryRowOfATableHasItsCells(t *testing.T) {
	for path, page := range manualPages(t) {
		columns := 0
		for line := range strings.Lines(page) {
			cells := strings.Count(line, "|") - strings.Count(line, `\|`) - 1
			switch {
			case !strings.HasPrefix(line, "|"):
				columns = 0
			case columns == 0:
				columns = cells
			case cells != columns:
				t.Errorf("%s has a row of %d cells in a table of %d: %s", path, cells, columns, line)
			}
		}
	}
}
