package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

func jsonFlag(cmd *cobra.Command, to *bool) {
	settings.List{jsonSetting(to)}.Register(cmd.Flags())
}

func jsonSetting(to *bool) settings.Setting {
	return settings.Setting{Name: "json", Value: to, Help: "print JSON"}
}

func printJSON(v any) error {
	e := json.NewEncoder(os.Stdout)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

// printResult prints v as JSON if asJSON is set, and otherwise calls printText.
func printResult[T any](v T, asJSON bool, printText func(T)) error {
	if asJSON {
		return printJSON(v)
	}
	printText(v)
	return nil
}

// printTable prints a table without borders, and escapes its cells. The first textColumns columns are aligned to the left.
// The others hold numbers, and are aligned to the right.
func printTable(textColumns int, header []string, rows [][]string) {
	t := table.New().Headers(header...).Border(lipgloss.HiddenBorder()).
		BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderHeader(false).BorderColumn(false)
	for _, row := range rows {
		for i := range row {
			row[i] = text.EscapeLine(row[i])
		}
		t.Row(row...)
	}
	t.StyleFunc(func(row, column int) lipgloss.Style {
		style := lipgloss.NewStyle().Bold(row == table.HeaderRow).PaddingLeft(min(column, 1) * 2)
		if column >= textColumns {
			return style.Align(lipgloss.Right)
		}
		return style
	})
	_, _ = lipgloss.Fprintln(os.Stdout, t) // unlike fmt, lipgloss leaves out bold type if the output is not a terminal
}

// plural returns a count with its noun, as in "1 task" and "2 tasks".
func plural(n int, noun string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(n, noun, noun+"s"))
}

// shortJSON returns a harness's decision, or a part of one, as one short line of JSON. An empty one reads "nothing".
func shortJSON(v any) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	line := strings.TrimSpace(b.String())
	if err != nil || line == "{}" || line == "null" {
		return "nothing"
	}
	return shortLine(line)
}

// shortLine escapes untrusted text so that it is safe to print as one line, and cuts it short if it is long.
func shortLine(content string) string {
	const maxBytes = 160
	if len(content) > maxBytes {
		return fmt.Sprintf("%s... (%d bytes)", text.EscapeLine(strings.ToValidUTF8(content[:maxBytes], "")), len(content))
	}
	return text.EscapeLine(content)
}

func either(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}
