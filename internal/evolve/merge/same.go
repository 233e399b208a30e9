package merge

import (
	"path"
	"regexp"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// SameProgram reports whether two trees differ in nothing but the comments and blank lines of their Python files.
// When in doubt it says no, as it does for a harness that may read its own source.
func SameProgram(a, b files.Tree) bool {
	onlyLayoutDiffers := false
	for name := range names(a, b) {
		if sameFile(a, b, name) {
			continue
		}
		if path.Ext(name) != ".py" || !has(a, name) || !has(b, name) {
			return false
		}
		x, okX := pythonCode(a[name])
		y, okY := pythonCode(b[name])
		if !okX || !okY || x != y {
			return false
		}
		onlyLayoutDiffers = true
	}
	return !onlyLayoutDiffers || !mayReadItsSource(a)
}

// plainField matches an f-string's escaped brace, or a field that surely ends where it seems to.
var plainField = regexp.MustCompile(`\{\{|\{(?:[^{}'"#\\]|'[^{}'"\\]*'|"[^{}'"\\]*")*\}`)

// pythonCode returns a file without its comments and blank lines, or false if they cannot be told from the rest for sure.
func pythonCode(data []byte) (string, bool) {
	text := normalize(data)
	if !isText(data) || strings.Contains(text, "\r") { // Python ends a line at a lone carriage return.
		return "", false
	}
	isSure := true
	text = pythonSyntax.tokens.ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case '#':
			if !strings.Contains(token, "coding:") && !strings.Contains(token, "coding=") { // Those can choose the file's encoding.
				return ""
			}
		case '"', '\'':
		default: // An f-string's field may hold the string's own kind of quote, at which the token then ends too early.
			isSure = isSure && !strings.Contains(plainField.ReplaceAllString(token, ""), "{")
		}
		return strings.ReplaceAll(token, "\n", "\x00") // This keeps a string's blank lines. No text holds a zero byte.
	})
	var code strings.Builder
	for l := range strings.Lines(text) {
		l = strings.TrimRight(l, " \t\n")
		if strings.HasSuffix(l, `\`) { // Even a blank line counts after that.
			return "", false
		}
		if l != "" {
			code.WriteString(l + "\n")
		}
	}
	return code.String(), isSure
}

var (
	ownFolder   = regexp.MustCompile(`__file__\)(\.resolve\(\))?\.(parent|with_name)|dirname\(__file__\)`)
	readsSource = regexp.MustCompile(`__(file|loader|spec)__|getsource|getcomments|linecache|lineno|traceback|glob\(|listdir|scandir|iterdir|walk\(`)
)

// mayReadItsSource reports whether the Python in a tree names one of its own files, or has a usual means of finding them.
func mayReadItsSource(tree files.Tree) bool {
	var code string
	for name, data := range tree {
		if path.Ext(name) != ".py" {
			continue
		}
		text, ok := pythonCode(data)
		if !ok {
			text = string(data)
		}
		code += text
	}
	for name := range tree {
		if path.Ext(name) == ".py" && strings.Contains(code, path.Base(name)) {
			return true
		}
	}
	return readsSource.MatchString(ownFolder.ReplaceAllString(code, ""))
}
