package report

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// These limit the size of a trial's page, however long its trace is. Escaping can make the text six times as large.
const (
	maxSteps      = 2000
	maxPageText   = 3 << 19
	maxBlockBytes = 96 << 10
	minBlockBytes = 96
)

// shorten leaves out the middle of a conversation with too many steps.
func shorten(all []*step) []*step {
	if len(all) <= maxSteps {
		return all
	}
	head, gone, tail := all[:maxSteps/2], all[maxSteps/2:len(all)-maxSteps/2], all[len(all)-maxSteps/2:]
	keys := make([]string, len(gone))
	for i, s := range gone {
		keys[i] = s.key()
	}
	gap := &step{Class: "gap", Title: count(len(gone), "step") + " left out; the trace has them", extraKey: strings.Join(keys, "")}
	return slices.Concat(head, []*step{gap}, tail)
}

// key returns a digest that is equal for steps that the model sees as the same. It ignores ids, token counts and text before edits.
func (s *step) key() string {
	if s.Unseen {
		return ""
	}
	texts := []string{s.Title, s.Conversation, s.extraKey}
	for _, p := range s.Blocks {
		texts = append(texts, p.Label, p.text)
	}
	sum := digest.Of(texts...)
	return sum[len(sum)-20:]
}

// blockLimit returns the most bytes to keep of any one text, so that all the steps' texts fit on one page.
func blockLimit(all []*step) int {
	limit := maxBlockBytes
	for ; limit > minBlockBytes; limit /= 2 {
		total := 0
		for _, s := range all {
			for _, p := range s.Blocks {
				total += min(len(p.text), limit)
				if p.original != nil {
					total += min(len(*p.original), limit)
				}
			}
		}
		if total <= maxPageText {
			break
		}
	}
	return limit
}

// layOut prepares a block for its template: it cuts the text and any original to about limit bytes each, and marks their differences.
func (p *block) layOut(limit int) {
	text := strings.TrimRight(p.text, "\n")
	if p.original == nil {
		p.Text = pieces(text, false, limit)
		return
	}
	original := strings.TrimRight(*p.original, "\n")
	p.Edited = true
	p.Text, p.Original = markChanges(text, original, limit), markChanges(original, text, limit)
	p.Open = slices.ContainsFunc(p.Original, func(p piece) bool { return p.Changed })
}

// A piece is a part of a displayed text, with its control characters made visible.
type piece struct {
	Text    string
	Changed bool
	// Fold, if set, is the label under which the piece is collapsed. Gap, if set, is shown in place of text that was left out.
	Fold, Gap string
}

// A long text shows this much of its head and tail. The middle is collapsed, unless it is shorter than minFoldedBytes.
const (
	headLines, headBytes = 8, 900
	tailLines, tailBytes = 4, 400
	minFoldedBytes       = 200
)

// markChanges splits text into pieces, about limit bytes in all, and marks the words from its first to its last difference from other.
func markChanges(text, other string, limit int) []piece {
	start, end := 0, 0
	for start < min(len(text), len(other)) && text[start] == other[start] {
		start++
	}
	if start < len(text) && start < len(other) { // Go back to the word's start, unless one text merely extends the other.
		start = strings.LastIndexAny(text[:start], " \n") + 1
	}
	start = runeStart(text, start)
	for start+end < min(len(text), len(other)) && text[len(text)-1-end] == other[len(other)-1-end] {
		end++
	}
	stop := len(text) - end
	if i := strings.IndexAny(text[stop:], " \n"); i < 0 {
		stop = len(text)
	} else if stop > start {
		stop += i
	}
	out := pieces(text[:start], false, limit/3)
	out = append(out, pieces(text[start:stop], true, limit/3)...)
	return append(out, pieces(text[stop:], false, limit/3)...)
}

// pieces splits a text into its head, its collapsed middle and its tail. It cuts the middle to keep about limit bytes in all.
func pieces(content string, changed bool, limit int) []piece {
	show := func(s, fold string) piece { return piece{Text: text.EscapeBlock(s), Changed: changed, Fold: fold} }
	head := content[:afterLines(content, headLines, min(headBytes, limit/2))]
	rest := content[len(head):]
	middle := rest[:beforeLines(rest, tailLines, min(tailBytes, limit/4))]
	tail := rest[len(middle):]
	room := limit - len(head) - len(tail)
	switch {
	case content == "":
		return nil
	case len(middle) < minFoldedBytes && len(middle) <= room:
		return []piece{show(content, "")}
	case len(middle) <= room:
		return []piece{show(head, ""), show(middle, foldLabel(middle)), show(tail, "")}
	}
	kept := middle[:runeStart(middle, room)]
	gap := piece{Gap: count(len(middle)-len(kept), "byte") + " left out; the trace has them"}
	return []piece{show(head, ""), show(kept, foldLabel(kept)), gap, show(tail, "")}
}

func foldLabel(text string) string {
	if n := strings.Count(text, "\n"); n > 1 {
		return count(n, "more line")
	}
	return count(len(text), "more byte")
}

// afterLines returns the offset at which the first n lines end, or limit if that is smaller.
func afterLines(text string, n, limit int) (at int) {
	for line := range strings.Lines(text) {
		if n == 0 || at >= limit {
			break
		}
		n--
		at += len(line)
	}
	return runeStart(text, min(at, limit))
}

// beforeLines returns the offset at which the last n lines start, but no more than limit bytes from the end.
func beforeLines(text string, n, limit int) int {
	least := max(len(text)-limit, 0)
	for at := len(text) - 2; at >= least; at-- {
		if text[at] == '\n' {
			n--
			if n == 0 {
				return at + 1
			}
		}
	}
	return runeStart(text, least)
}

// runeStart moves an offset back to the start of the character that it is in.
func runeStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
