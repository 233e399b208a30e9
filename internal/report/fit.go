package report

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// These bound a trial's page, however long its trace is. Escapes can make text six times as large.
const (
	maxSteps     = 2000
	maxPageText  = 3 << 19
	maxPartBytes = 96 << 10
	minPartBytes = 96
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
	gap := &step{Class: "gap", Title: count(len(gone), "step") + " left out; the trace has them", stands: strings.Join(keys, "")}
	return slices.Concat(head, []*step{gap}, tail)
}

// key is equal for steps that read the same to the model. Ids, token counts and originals are no part of it.
func (s *step) key() string {
	if s.Unseen {
		return ""
	}
	texts := []string{s.Title, s.Conversation, s.stands}
	for _, p := range s.Parts {
		texts = append(texts, p.Label, p.text)
	}
	sum := digest.Of(texts...)
	return sum[len(sum)-20:]
}

// partLimit returns how much of each text fits the page. The longest give way first.
func partLimit(all []*step) int {
	limit := maxPartBytes
	for ; limit > minPartBytes; limit /= 2 {
		total := 0
		for _, s := range all {
			for _, p := range s.Parts {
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

func (p *part) layOut(limit int) {
	text := strings.TrimRight(p.text, "\n")
	if p.original == nil {
		p.Text = pieces(text, false, limit)
		return
	}
	original := strings.TrimRight(*p.original, "\n")
	p.Text, p.Original, p.Edited = marked(text, original, limit), marked(original, text, limit), true
	p.Open = slices.ContainsFunc(p.Original, func(p piece) bool { return p.Changed })
}

// A piece is a stretch of text, with its control characters made visible.
type piece struct {
	Text    string
	Changed bool
	// Fold is the label of a piece that starts closed, and Gap stands for text that the page leaves out.
	Fold, Gap string
}

// A long text shows its ends, and folds the rest away.
const (
	headLines, headBytes = 8, 900
	tailLines, tailBytes = 4, 400
	leastFolded          = 200 // bytes
)

// marked returns text with the stretch in which it differs from other marked. It keeps about limit bytes.
func marked(text, other string, limit int) []piece {
	start, end := 0, 0
	for start < min(len(text), len(other)) && text[start] == other[start] {
		start++
	}
	if start < len(text) && start < len(other) { // else one only adds to the other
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

func pieces(content string, changed bool, limit int) []piece {
	show := func(s, fold string) piece { return piece{Text: text.EscapeBlock(s), Changed: changed, Fold: fold} }
	head := content[:afterLines(content, headLines, min(headBytes, limit/2))]
	rest := content[len(head):]
	middle := rest[:beforeLines(rest, tailLines, min(tailBytes, limit/4))]
	tail, room := rest[len(middle):], limit-len(content)+len(middle)
	switch {
	case content == "":
		return nil
	case len(middle) < leastFolded && len(middle) <= room:
		return []piece{show(content, "")}
	case len(middle) <= room:
		return []piece{show(head, ""), show(middle, more(middle)), show(tail, "")}
	}
	kept := middle[:runeStart(middle, room)]
	gap := piece{Gap: count(len(middle)-len(kept), "byte") + " left out; the trace has them"}
	return []piece{show(head, ""), show(kept, more(kept)), gap, show(tail, "")}
}

func more(text string) string {
	if n := strings.Count(text, "\n"); n > 1 {
		return count(n, "more line")
	}
	return count(len(text), "more byte")
}

// afterLines returns where the first n lines end, or at most limit.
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

// beforeLines returns where the last n lines start, no further than limit from the end.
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

func runeStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
