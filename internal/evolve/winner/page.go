package winner

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

//go:embed page.md.txt
var pageTemplate string

// page returns the folder's README.md.
func (b *Best) page(lang language.Facts) ([]byte, error) {
	t, err := template.New("").Funcs(template.FuncMap{"quote": quote, "line": line, "label": evolution.Label}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	s := b.State
	verdict, won := s.Headline()
	if s.Scripted {
		verdict += " " + runfolder.ScriptedNotice
	}
	var dropped []*evolution.Candidate
	for _, c := range s.Candidates[1:] {
		if c.Origin != evolution.Mixed && !strings.HasPrefix(s.Fate(c), "kept") {
			dropped = append(dropped, c)
		}
	}
	var page bytes.Buffer
	err = t.Execute(&page, map[string]any{
		"State": s, "Best": s.Candidates[s.Incumbent], "Verdict": verdict, "Won": won, "Dropped": dropped,
		"Language": lang, "Grant": b.grantFlag(), "Aliases": b.Aliases, "HasMemory": b.Memory != nil,
	})
	return page.Bytes(), err
}

// grantFlag returns the flag that the candidate's effects need, with a space before it, or "".
func (b *Best) grantFlag() string {
	if len(b.Effects) == 0 {
		return ""
	}
	var names []string
	for _, effect := range b.Effects {
		names = append(names, effect.String())
	}
	return " --grant " + strings.Join(names, ",")
}

// quote makes the start of an untrusted text an indented code block, which nothing in the text can end.
func quote(content string) string {
	content = text.EscapeBlock(shorten(strings.TrimSpace(content), 2000))
	return "    " + strings.ReplaceAll(content, "\n", "\n    ")
}

// line makes the start of an untrusted text fit in a table's cell.
func line(content string) string {
	return text.EscapeMarkdown(shorten(strings.Join(strings.Fields(content), " "), 120))
}

func shorten(content string, runes int) string {
	if short := fmt.Sprintf("%.*s", runes, content); short != content {
		return short + "…"
	}
	return content
}
