package report

import (
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// line makes others' text fit one line of at most about limit bytes. It keeps both ends.
func line(content string, limit int) string {
	if len(content) > limit {
		content = content[:runeStart(content, limit/2)] + "…" + content[runeStart(content, len(content)-limit/2):]
	}
	return text.EscapeLine(content)
}

func name(text string) string { return line(text, 160) }

func commas[N int | int64](n N) string {
	return humanize.Comma(int64(n))
}

func count[N int | int64](n N, noun string) string {
	return english.Plural(int(n), noun, "")
}

func dollars(usd *budget.USD) string {
	if usd == nil {
		return "unknown"
	}
	return usd.String()
}

func probability(p *float64) string {
	switch {
	case p == nil:
		return "-"
	case *p < 0.001:
		return "<0.001"
	}
	return strconv.FormatFloat(*p, 'f', 3, 64)
}
