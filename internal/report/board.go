package report

import (
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const candidatesPerPage = 100

type boardView struct {
	Rows        []boardRow
	Comparisons []comparisonRow
	Shared      []comparisonRow // Those whose two sides shared episodes.
	// K is the k of the pass@k column. It is 0, which hides the column, if k is 1 or pass@k is unknown.
	K int
	// WithWorst, WithLearning and WithCost are true if the column has something to show.
	WithWorst, WithLearning, WithCost bool

	Ticks []tick
	Pager pager
}

type boardRow struct {
	compare.Row
	Rank                int
	Name                string
	Baseline            bool
	At, From, To        string // The positions of the mean and of its interval's ends, as percentages of the axis.
	Tokens, PerTrial    string
	Doubtful, Discarded int
}

type comparisonRow struct {
	compare.Comparison
	Name, Words, PText, HolmText string
}

// writeBoardPages writes the leaderboard's pages, except for the first, which it returns for the front page to show.
func (r *Report) writeBoardPages() (first boardView, err error) {
	a, s := r.analysis, scale{0, 1}
	for _, row := range a.Leaderboard {
		s = s.with(row.Mean, row.Low, row.High)
	}
	comparisons, baselines := map[string]compare.Comparison{}, map[string]bool{}
	for _, c := range a.Comparisons {
		comparisons[c.Harness] = c
		baselines[c.Baseline] = true
	}
	file := func(at int) string {
		if at == 0 {
			return "index.html"
		}
		return pageFile("board", at)
	}
	pages := pageCount(len(a.Leaderboard), candidatesPerPage)
	for at := 0; at < pages && err == nil; at++ {
		v := boardView{Ticks: s.ticks(abbreviate), Pager: paginate("Page", at, pages, file), WithWorst: a.WorstDiffers()}
		for i, row := range onPage(a.Leaderboard, at, candidatesPerPage) {
			v.Rows = append(v.Rows, r.boardRow(row, at*candidatesPerPage+i+1, baselines[row.Harness], s))
			if c, compared := comparisons[row.Harness]; compared {
				c.Low, c.High = c.Interval()
				shown := comparisonRow{c, r.name(c.Harness), r.sentence(c.Verdict), probability(c.P), probability(c.PHolm)}
				v.Comparisons = append(v.Comparisons, shown)
				if c.Acted != nil && c.Acted.Shared {
					v.Shared = append(v.Shared, shown)
				}
				v.WithCost = v.WithCost || c.Cost != nil
			}
			v.WithLearning = v.WithLearning || row.Learning != nil
			if a.K > 1 && row.PassAtK != nil {
				v.K = a.K
			}
		}
		if at == 0 {
			first = v
		} else {
			err = r.writePage(file(at), "boardPage", "Leaderboard", v)
		}
	}
	return first, err
}

func (r *Report) boardRow(row compare.Row, rank int, baseline bool, s scale) boardRow {
	v := boardRow{Row: row, Rank: rank, Name: r.name(row.Harness), Baseline: baseline, Tokens: "-", PerTrial: "-"}
	v.Doubtful, v.Discarded = *row.Doubtful, *row.Discarded
	if row.Mean != nil {
		v.At = s.percent(*row.Mean)
	}
	if row.Low != nil && row.High != nil {
		v.From, v.To = s.percent(*row.Low), s.percent(*row.High)
	}
	if c := r.candidates[r.candidateAt[row.Harness]]; c.trials > 0 {
		tokens, usd := c.perTrial()
		v.Tokens, v.PerTrial = commas(tokens), dollars(usd)
	}
	return v
}

// perTrial returns the mean spend of a trial, with its share of learning and with shared replies at full price.
// It rounds up, so a small spend never shows as 0.
func (c candidate) perTrial() (tokens int64, usd *budget.USD) {
	share := func(total int64) int64 { return total/int64(c.trials) + min(total%int64(c.trials), 1) }
	if total, known := c.usage.Cost(); known {
		usd = new(budget.USD(share(int64(total))))
	}
	return share(c.usage.Tokens()), usd
}
