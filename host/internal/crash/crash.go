// Package crash finds a panic's message and position in what a guest printed, since modules carry no debugging information.
package crash

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A Report describes a panic.
type Report struct {
	Message  string
	Position string // "main.go:31", or empty
}

type patterns struct{ goPanic, goFrame, rustPanic, pythonFrame *regexp.Regexp }

var compiled = sync.OnceValue(func() patterns {
	return patterns{
		goPanic:     regexp.MustCompile(`(?s)(?:panic|fatal error): (.*?)\n(?:\[signal .*?\n)?\n(?:runtime stack:|goroutine \d+)`),
		goFrame:     regexp.MustCompile(`(?m)^(\S.*)\n\t(.+\.go):(\d+)`),
		pythonFrame: regexp.MustCompile(`(?m)^  File "/harness/(.+)", line (\d+) in `),
		// This matches the last panic, since the harness may have logged a command's output that contains another.
		rustPanic: regexp.MustCompile(`(?s).*panicked at ([^\n]+?:\d+):\d+:\n(.*)`),
	}
})

// Find returns the panic that log ends with.
func Find(log string) (Report, bool) {
	p := compiled()
	if all := p.goPanic.FindAllStringSubmatchIndex(log, -1); all != nil {
		m := all[len(all)-1] // take the last panic, since the harness may have logged an earlier one
		message := log[m[2]:m[3]]
		// The harness may itself have printed "panic: " earlier, which makes the match start too soon.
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

// goPosition returns the position of the innermost frame in the harness's own source, which is any file under package main's folder.
// If no frame is in package main, the source's root is guessed from the frame that the SDK called.
func goPosition(frames [][]string) string {
	root := ""
	for i, f := range frames {
		if strings.HasPrefix(f[1], "main.") {
			root = path.Dir(f[2])
			break
		}
		if root == "" && i > 0 && strings.Contains(f[2], "/guest-sdk/harness/") && !strings.Contains(frames[i-1][2], "/guest-sdk/harness/") {
			root = path.Dir(path.Dir(frames[i-1][2]))
		}
	}
	for _, f := range frames {
		if file, own := strings.CutPrefix(f[2], root+"/"); own && root != "" {
			return file + ":" + f[3]
		}
	}
	return ""
}

// InPython returns the position of the innermost frame in the harness's own folder, from a stack that CPython has dumped. If that is in
// a subfolder, which may be someone else's package, the nearest caller at the top of the folder follows.
func InPython(dump string) string {
	position := ""
	for _, m := range compiled().pythonFrame.FindAllStringSubmatch(dump, -1) {
		place := unescapePython(m[1]) + ":" + m[2]
		atTop := !strings.Contains(m[1], "/")
		switch {
		case atTop && position == "":
			return place
		case atTop:
			return position + ", called from " + place
		case position == "":
			position = place
		}
	}
	return position
}

// unescapePython restores the characters beyond ASCII in a name that CPython has dumped. Its \xe9 is a character, not a byte.
func unescapePython(name string) string {
	if restored, err := strconv.Unquote(`"` + strings.ReplaceAll(name, `\x`, `\u00`) + `"`); err == nil {
		return restored
	}
	return name
}
