package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// rowColumns name the values of [rowFields], and pairColumns those of [pairFields].
var (
	rowColumns  = strings.Fields("harness mean mean_low mean_high pass_at_1 pass_at_k k trials faults errors missing partial cost_usd paid_usd notice")
	pairColumns = strings.Fields("baseline diff se p low high p_flip p_holm detectable won lost tied gaps_low gaps_high finding")
)

// printComparisonCSV prints a row for each candidate. Verdicts and warnings go to standard error, to keep the output valid CSV.
func printComparisonCSV(a *compare.Analysis) error {
	pairs := map[string][]string{}
	for _, c := range a.Comparisons {
		pairs[c.Harness] = pairFields(c)
	}
	rows := [][]string{append(rowColumns, pairColumns...)}
	for _, r := range a.Leaderboard {
		pair := pairs[r.Harness]
		if pair == nil {
			pair = make([]string, len(pairColumns))
		}
		rows = append(rows, append(rowFields(r, a.K), pair...))
	}
	err := csv.NewWriter(os.Stdout).WriteAll(rows)
	for _, sentence := range compareSentences(a) {
		fmt.Fprintln(os.Stderr, text.EscapeLine(sentence))
	}
	return err
}

func rowFields(r compare.Row, k int) []string {
	notice := ""
	if r.Scripted {
		notice = runfolder.ScriptedNotice
	}
	return []string{
		csvText(r.Harness), csvNumber(r.Mean), csvNumber(r.Low), csvNumber(r.High),
		csvNumber(r.PassAt1), csvNumber(r.PassAtK), strconv.Itoa(k),
		strconv.Itoa(r.Trials), strconv.Itoa(r.Faults), strconv.Itoa(r.Errors), strconv.Itoa(r.Missing), strconv.FormatBool(r.Partial),
		csvCost(r.Cost), csvCost(r.Paid), notice,
	}
}

func pairFields(c compare.Comparison) []string {
	var low, high *float64
	if c.Gaps != nil {
		low, high = &c.Gaps.Low, &c.Gaps.High
	}
	fields := []string{csvText(c.Baseline)}
	for _, v := range []*float64{c.Diff, c.SE, c.P, c.Low, c.High, c.PFlip, c.PHolm, c.Detectable} {
		fields = append(fields, csvNumber(v))
	}
	fields = append(fields, strconv.Itoa(c.Won), strconv.Itoa(c.Lost), strconv.Itoa(c.Tied))
	return append(fields, csvNumber(low), csvNumber(high), string(c.Finding))
}

// csvText puts an apostrophe before whatever a spreadsheet could take for a formula. That includes the part after a
// semicolon, where some locales split a row.
func csvText(content string) string {
	parts := strings.Split(text.EscapeLine(content), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func csvNumber(v *float64) string {
	if v == nil {
		return ""
	}
	return strconv.FormatFloat(*v, 'g', -1, 64)
}

func csvCost(cost *budget.USD) string {
	if cost == nil {
		return ""
	}
	return cost.Decimal()
}
