package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
)

func describeCost(u budget.Usage) string {
	cost, known := u.Cost()
	switch {
	case !known:
		return "unknown"
	case u.Tokens() == 0: // $0.00 would read as a price
		return "-"
	}
	return cost.String()
}

func printSummary(s *run.Summary) {
	var rows [][]string
	partial := false
	for _, r := range s.Harnesses {
		reward := "-"
		if r.Reward != nil {
			reward = strconv.FormatFloat(*r.Reward, 'f', 3, 64)
		}
		if partial = partial || r.Partial; r.Partial {
			reward = "~" + reward
		}
		rows = append(rows, []string{
			r.Harness, strconv.Itoa(r.Trials), reward, strconv.Itoa(r.Faults), strconv.Itoa(r.Errors),
			humanize.Comma(int64(r.Usage.ModelCalls)), humanize.Comma(r.Usage.Tokens()), describeCost(r.Usage),
		})
	}
	printTable(os.Stdout, 1, []string{"harness", "trials", "reward", "faults", "errors", "model calls", "tokens", "cost"}, rows)
	fmt.Println()
	printSpend(s)
	printRace(s)
	if partial {
		fmt.Println("A mean with ~ is partial: it covers only the trials that the race ran, so do not compare it with the others.")
	}
	if s.FailedAgents > 0 {
		fmt.Printf("In %s the agent failed, and its work so far was graded. The first: %s\n", plural(s.FailedAgents, "trial"), text.EscapeLine(s.FirstFailure))
	}
	if s.Scripted {
		fmt.Println(s.Notice)
	}
	fmt.Printf("Results and traces are in %s\n", text.EscapeLine(s.Out))
}

func printSpend(s *run.Summary) {
	if n := s.Usage.SharedCalls; n > 0 {
		fmt.Printf("The table counts shared replies as if they were paid for. %d of %s were shared; the providers served %d, with %s tokens.\n",
			n, plural(s.Usage.ModelCalls, "model call"), s.Paid.ModelCalls, humanize.Comma(s.Paid.Tokens()))
	}
	if cost, known := s.Paid.Cost(); !known && !s.Scripted {
		fmt.Println("The cost is unknown, since a model has no price; --prices FILE gives it one.")
	} else if cost > 0 {
		fmt.Printf("The run cost %v.\n", cost)
	}
	if s.MaxCostReached && s.Left > 0 {
		fmt.Printf("It stopped at --max-cost with %s left, so the rows may cover different tasks.\n", plural(s.Left, "trial"))
	}
}

func printRace(s *run.Summary) {
	switch r := s.Race; {
	case r == nil:
	case !r.Over:
		fmt.Println("The race is undecided; go on with --resume.")
	case len(r.Leaders) > 0:
		verb := either(len(r.Leaders) == 1, "led", "tied in")
		fmt.Printf("%s %s the race, which used %d of %s. That is no test of significance.\n",
			brief(strings.Join(r.Leaders, ", ")), verb, r.TrialsUsed, plural(s.Planned, "trial"))
	}
}
