package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// replayRuns prints what the harness at the path with would do in the episodes in dir. memoryFile may be empty.
func replayRuns(ctx context.Context, builder *build.Builder, dir, with, memoryFile string, asJSON bool) error {
	var h replay.Harness
	if with != runfolder.Bare {
		loaded, err := builder.Load(ctx, with)
		if err != nil {
			return failed(err)
		}
		defer loaded.Close()
		h.Module = loaded.Module
		if h.Memory, err = build.Memory(with); err != nil {
			return err
		}
	}
	if memoryFile != "" {
		if h.Module == nil || !slices.Contains(h.Module.Manifest().Hooks, abi.HookLearn) {
			return fmt.Errorf("--memory: %s has no learn hook, and so no memory; leave that out", with)
		}
		memory, err := run.ReadMemory(memoryFile)
		if err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
		h.Memory = &memory
	}
	f, err := replay.Runs(ctx, dir, h)
	if errors.Is(err, replay.ErrUnfit) {
		return err
	}
	if err != nil {
		return failed(err)
	}
	if err := printResult(f, asJSON, printForecast); err != nil {
		return failed(err)
	}
	if f.Faults > 0 {
		return &exitError{status: exitFailed}
	}
	return nil
}

func printForecast(f *replay.Forecast) {
	name := text.EscapeLine(f.Harness)
	fmt.Printf("%s would act in %d of %s, and %s.\n", name, f.Acts, plural(f.Episodes, "episode"),
		either(f.Faults == 0, "has no fault", fmt.Sprint("faults in ", f.Faults)))
	if f.Unknown > 0 {
		fmt.Printf("Whether it would act is unknown in %s, where it first faults or leaves the recorded trials.\n", plural(f.Unknown, "episode"))
	}
	if f.LeftOut > 0 {
		fmt.Printf("Left out: %s in error or without an episode.\n", plural(f.LeftOut, "trial"))
	}
	printActs("Its first act:", f.Details, func(d replay.Detail) *replay.Act { return d.FirstAct })
	printActs("Where it leaves the trial that it follows, if not at its first act:", f.Details, func(d replay.Detail) *replay.Act {
		if d.Parting == nil || d.Fault != nil || d.FirstAct != nil && *d.FirstAct == *d.Parting {
			return nil
		}
		return d.Parting
	})
	printActs("Its faults:", f.Details, func(d replay.Detail) *replay.Act { return d.Fault })
	fmt.Println()
	printForecastCost(f)
	for _, effect := range f.Needs {
		fmt.Printf("%s needs the %v effect; a real run needs --grant %[2]v.\n", name, effect)
	}
	if f.WithoutMemory > 0 {
		fmt.Printf("%s learns, but had an empty memory in %s. With one it may act sooner; name its file with --memory.\n",
			name, plural(f.WithoutMemory, "episode"))
	}
}

func printForecastCost(f *replay.Forecast) {
	followed := map[string]int{}
	for _, d := range f.Details {
		followed[d.Follows]++
	}
	var counts []string
	for _, label := range slices.Sorted(maps.Keys(followed)) {
		counts = append(counts, fmt.Sprintf("%s (%d)", text.EscapeLine(label), followed[label]))
	}
	fmt.Printf("It would share the trials of %s. Of these, it would get %d whole, at no cost.\n", strings.Join(counts, ", "), f.Free)
	fmt.Printf("Beside these trials it would pay for about %s.\n", describeUsage(f.Paid))
	fmt.Printf("With nothing shared: about %s.\n", describeUsage(f.Unshared))
	if f.Free+f.Faults < f.Episodes {
		fmt.Println("These are the recorded turns. What really follows an act is unknown, and turns that it adds are not counted.")
	}
	if f.Apportioned {
		fmt.Println("Some traces are too old to have each turn's cost, so that was worked out from their tokens.")
	}
}

func describeUsage(u budget.Usage) string {
	s := run.Spend{ModelCalls: float64(u.ModelCalls), Tokens: float64(u.Tokens())}
	if cost, known := u.Cost(); known {
		s.Cost = &cost
	}
	return describeSpend(s)
}

// printActs prints a table of the acts that pick finds, by hook and kind with the commonest first, and then a few examples.
func printActs(title string, details []replay.Detail, pick func(replay.Detail) *replay.Act) {
	byKind := map[string][]replay.Detail{}
	for _, d := range details {
		if act := pick(d); act != nil {
			key := act.Hook.String() + " " + act.Kind
			byKind[key] = append(byKind[key], d)
		}
	}
	if len(byKind) == 0 {
		return
	}
	kinds := slices.SortedFunc(maps.Keys(byKind), func(a, b string) int { return cmp.Or(len(byKind[b])-len(byKind[a]), strings.Compare(a, b)) })
	var rows [][]string
	for _, kind := range kinds {
		var turns []int
		for _, d := range byKind[kind] {
			turns = append(turns, int(pick(d).Turn))
		}
		slices.Sort(turns)
		act, n := pick(byKind[kind][0]), len(turns)
		rows = append(rows, []string{
			act.Hook.String(), act.Kind, strconv.Itoa(n), strconv.Itoa(turns[0]), strconv.Itoa(turns[(n-1)/2]), strconv.Itoa(turns[n-1]),
		})
	}
	fmt.Printf("\n%s\n", title)
	printTable(2, []string{"hook", "what it does", "episodes", "earliest turn", "median", "latest"}, rows)
	const examples = 3 // in all, but at least one of each kind
	for _, kind := range kinds {
		for _, d := range byKind[kind][:min(max(examples/len(kinds), 1), len(byKind[kind]))] {
			printAct(d.Trial, pick(d))
		}
	}
}

func printAct(trialDir string, act *replay.Act) {
	place := trialDir
	if act.Step > 0 {
		place += fmt.Sprint(", step ", act.Step)
	}
	if act.Attempt > 0 {
		place += fmt.Sprint(", attempt ", act.Attempt)
	}
	fmt.Printf("  %s, turn %d: %s\n", text.EscapeLine(place), act.Turn, text.EscapeLine(act.Kind))
	if act.Command != "" {
		fmt.Printf("    command: %s\n", text.EscapeLine(act.Command))
	}
	if act.Text != "" {
		fmt.Printf("    text: %s\n", text.EscapeLine(act.Text))
	}
}
