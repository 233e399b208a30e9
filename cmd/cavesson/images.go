package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/image"
)

// imageProgress follows pulls and builds: each gets a line as it starts, and on a terminal the latest has a bar.
func imageProgress(to *os.File) func(image.Progress) {
	return showImages(to, term.IsTerminal(int(to.Fd())) && os.Getenv("TERM") != "dumb")
}

func showImages(to *os.File, live bool) func(image.Progress) {
	var mu sync.Mutex
	var drawn time.Time
	started := map[string]bool{}
	return func(p image.Progress) {
		mu.Lock()
		defer mu.Unlock()
		title := text.EscapeLine(secrets.Redact(p.Verb + " " + p.Name))
		if started[title] && !p.Finished && !p.Steps && time.Since(drawn) < 100*time.Millisecond {
			return
		}
		if live {
			fmt.Fprint(to, "\r\x1b[K")
		}
		if !started[title] {
			fmt.Fprintf(to, "%s, once...\n", title)
		}
		if started[title], drawn = !p.Finished, time.Now(); live && !p.Finished {
			line := []rune(imageBar(p) + "  " + title)
			// A line that wraps could not be drawn over.
			if columns, _, err := term.GetSize(int(to.Fd())); err == nil && columns > 0 {
				line = line[:min(len(line), columns-1)]
			}
			fmt.Fprint(to, string(line))
		}
	}
}

func imageBar(p image.Progress) string {
	const width = 20
	if p.Total <= 0 {
		return humanize.Bytes(uint64(p.Done))
	}
	filled := int(width * min(p.Done, p.Total) / p.Total)
	bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
	if p.Steps {
		return fmt.Sprintf("%s %d/%d", bar, p.Done, p.Total)
	}
	return fmt.Sprintf("%s %s/%s", bar, humanize.Bytes(uint64(p.Done)), humanize.Bytes(uint64(p.Total)))
}
