package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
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

// printTable aligns the first `left` columns to the left, and the rest, which hold numbers, to the right.
func printTable(to io.Writer, left int, header []string, rows [][]string) {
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
		if column >= left {
			return style.Align(lipgloss.Right)
		}
		return style
	})
	_, _ = lipgloss.Fprintln(to, t) // it drops the styles for a pipe
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// describe writes a decision, or a part of one, on one line.
func describe(d any) string {
	var text strings.Builder
	e := json.NewEncoder(&text)
	if e.SetEscapeHTML(false); e.Encode(d) != nil || text.String() == "{}\n" || text.String() == "null\n" {
		return "nothing"
	}
	return brief(strings.TrimSpace(text.String()))
}

// brief makes a harness's text fit one line of a terminal.
func brief(content string) string {
	const most = 160
	if len(content) > most {
		return fmt.Sprintf("%s... (%d bytes)", text.EscapeLine(strings.ToValidUTF8(content[:most], "")), len(content))
	}
	return text.EscapeLine(content)
}

// either chooses between two wordings.
func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}
