package report

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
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
