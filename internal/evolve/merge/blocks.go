package merge

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// A syntax knows just enough of a language to divide a file into blocks.
type syntax struct {
	// tokens matches comments and string literals. It is nil for plain text, whose blocks are its paragraphs.
	tokens *regexp.Regexp
}

var plainText = syntax{}

// A line is a line that is not blank.
type line struct {
	blanks string // the blank lines above it
	text   string // with its line feed
	quoted bool   // It begins inside a string or a comment, or is plain text, so its indentation means nothing.
}

// A block is a statement with all that is indented under it, and the comments and decorators directly above it.
type block []line

// text leaves out the blank lines above the block, which tend to change with its neighbours.
func (b block) text() string { return strings.TrimPrefix(join([]block{b}), b[0].blanks) }

func join(blocks []block) string {
	var s strings.Builder
	for _, b := range blocks {
		for _, l := range b {
			s.WriteString(l.blanks)
			s.WriteString(l.text)
		}
	}
	return s.String()
}

func texts(blocks []block) []string {
	all := make([]string, len(blocks))
	for i, b := range blocks {
		all[i] = b.text()
	}
	return all
}

func linesOf(text string) []string { return slices.Collect(strings.Lines(text)) }

// split divides a file into its top-level blocks. The last block has no text, and holds the blank lines at the file's end.
func (s syntax) split(text string) []block {
	var tokens [][]int
	if s.tokens != nil {
		tokens = s.tokens.FindAllStringIndex(text, -1)
	}
	var blocks []block
	var previous line
	blanksStart, end := 0, 0
	for content := range strings.Lines(text) {
		start := end
		end += len(content)
		if strings.TrimSpace(content) == "" {
			continue
		}
		for len(tokens) > 0 && tokens[0][1] <= start {
			tokens = tokens[1:]
		}
		l := line{blanks: text[blanksStart:start], text: content, quoted: s.tokens == nil || len(tokens) > 0 && tokens[0][0] < start}
		if len(blocks) == 0 || s.tokens == nil && l.blanks != "" || l.startsBlock(0, previous) {
			blocks = append(blocks, nil)
		}
		blocks[len(blocks)-1] = append(blocks[len(blocks)-1], l)
		previous, blanksStart = l, end
	}
	return append(blocks, block{{blanks: text[blanksStart:]}})
}

// parts divides a block one level further: into the statements indented under it, and its other lines one by one.
func (b block) parts() []block {
	outer, inner := math.MaxInt, math.MaxInt
	for _, l := range b {
		if l.quoted {
			continue
		}
		if indent := l.indent(); indent < outer {
			outer, inner = indent, outer
		} else if indent > outer {
			inner = min(inner, indent)
		}
	}
	var parts []block
	inStatement := false
	for i, l := range b {
		wasInStatement := inStatement
		if !l.quoted {
			inStatement = l.indent() > outer
		}
		if !inStatement || !wasInStatement || l.startsBlock(inner, b[i-1]) {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], l)
	}
	return parts
}

func (l line) indent() int { return len(l.text) - len(strings.TrimLeft(l.text, " \t")) }

var continuation = regexp.MustCompile(`^\s*([)\]}]|(else|elif|except|finally)\b)`)

// startsBlock reports whether l is the first line of a block with this indentation.
func (l line) startsBlock(indent int, previous line) bool {
	if l.quoted || l.indent() != indent || continuation.MatchString(l.text) {
		return false
	}
	if previous.quoted || previous.indent() != indent {
		return true
	}
	above := previous.text[indent:]
	isComment := strings.HasPrefix(above, "#") || strings.HasPrefix(above, "//")
	belongsToThis := strings.HasPrefix(above, "@") || isComment && l.blanks == ""
	return !belongsToThis
}
