// Package crash finds a panic's message and position in what a guest printed. Modules carry no debugging information,
// so that is the only place where they appear.
package crash

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// A Report describes a panic.
type Report struct {
	Message  string
	Position string // "main.go:31", or empty
}

type patterns struct{ goPanic, goFrame, rustPanic *regexp.Regexp }

var compiled = sync.OnceValue(func() patterns {
	return patterns{
		goPanic: regexp.MustCompile(`(?s)(?:panic|fatal error): (.*?)\n(?:\[signal .*?\n)?\n(?:runtime stack:|goroutine \d+)`),
		goFrame: regexp.MustCompile(`(?m)^(\S.*)\n\t(.+\.go):(\d+)`),
		// The last one, since the harness may have logged a command's output that holds another.
		rustPanic: regexp.MustCompile(`(?s).*panicked at ([^\n]+?:\d+):\d+:\n(.*)`),
	}
})

// Find returns the panic that log ends with.
func Find(log string) (Report, bool) {
	p := compiled()
	if m := p.goPanic.FindStringSubmatchIndex(log); m != nil {
		message := log[m[2]:m[3]]
		// The harness may have printed the word itself, earlier on.
		if i := strings.LastIndex(message, "\npanic: "); i >= 0 {
			message = message[i+len("\npanic: "):]
		}
		return Report{message, goPosition(p.goFrame.FindAllStringSubmatch(log[m[1]:], 200))}, true
	}
	if m := p.rustPanic.FindStringSubmatch(log); m != nil {
		return Report{strings.TrimSpace(m[2]), m[1]}, true
	}
	return Report{}, false
}

// goPosition picks the innermost frame of the harness's own source, which lies in or under package main's folder.
func goPosition(frames [][]string) string {
	for _, main := range frames {
		if !strings.HasPrefix(main[1], "main.") {
			continue
		}
		for _, f := range frames {
			if file, own := strings.CutPrefix(f[2], path.Dir(main[2])+"/"); own {
				return file + ":" + f[3]
			}
		}
		return path.Base(main[2]) + ":" + main[3]
	}
	return ""
}
