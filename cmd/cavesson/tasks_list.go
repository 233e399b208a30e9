package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task"
)

type listedTask struct {
	Name   string     `json:"name"`
	Status string     `json:"status"` // ok, unsupported or broken
	Reason string     `json:"reason,omitempty"`
	Split  task.Split `json:"split,omitempty"`
	*taskFacts
}

// taskFacts are known only of a task that loads.
type taskFacts struct {
	Digest      string   `json:"digest"`
	Environment string   `json:"environment"` // host, image or Dockerfile
	Image       string   `json:"image,omitempty"`
	Steps       int      `json:"steps"`
	Files       int      `json:"files"`
	TimeoutSec  float64  `json:"timeout_sec"` // of all steps
	HasSolution bool     `json:"has_solution"`
	Notes       []string `json:"notes"`
}

func listTasksCommand() *cobra.Command {
	var asJSON bool
	var seed uint64
	cmd := &cobra.Command{
		Use:     "list DIR",
		Short:   "Read each task in a folder, and list them",
		Example: "  cavesson tasks list examples/tasks",
		Args:    arguments(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dirs, err := task.Find(args[0])
			if err != nil {
				return failed(err)
			}
			list, problem := listTasks(args[0], dirs, seed)
			if asJSON {
				return failed(errors.Join(printJSON(map[string]any{"tasks": list}), problem))
			}
			printTasks(list)
			return failed(problem)
		},
	}
	cmd.Flags().Uint64Var(&seed, "split-seed", 1, "the seed of the splits, unless a splits.yaml gives them")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// listTasks lists every task, whatever the error.
func listTasks(root string, dirs []string, seed uint64) (list []listedTask, err error) {
	var names []string
	for _, dir := range dirs {
		names = append(names, task.Name(dir))
	}
	splits, err := task.Splits(root, names, seed)
	var broken []error
	for i, dir := range dirs {
		entry := listedTask{Name: names[i], Status: "ok", Split: splits[names[i]]}
		switch t, err := task.Load(dir); {
		case err == nil:
			entry.taskFacts = factsOf(t)
		case errors.Is(err, task.ErrUnsupported):
			entry.Status, entry.Reason = "unsupported", err.Error()
		default:
			entry.Status, entry.Reason, broken = "broken", err.Error(), append(broken, err)
		}
		list = append(list, entry)
	}
	return list, errors.Join(err, task.JoinCapped(broken, "broken tasks"))
}

func factsOf(t *task.Task) *taskFacts {
	f := &taskFacts{
		Digest: t.Digest, Environment: "host", Steps: len(t.Steps), Files: len(t.Manifest),
		HasSolution: t.HasSolution(), Notes: append([]string{}, t.Notes...),
	}
	if t.Image != nil {
		f.Environment, f.Image, f.Files = "image", t.Image.Ref, len(t.Image.Manifest)
		if f.Image == "" {
			f.Environment = "Dockerfile"
		}
	}
	for _, s := range t.Steps {
		f.Files, f.TimeoutSec = f.Files+len(s.Manifest), f.TimeoutSec+s.AgentTimeout.Seconds()
	}
	return f
}

func printTasks(list []listedTask) {
	var rows [][]string
	for _, t := range list {
		row := []string{t.Name, "(" + t.Status + ")", string(t.Split), "", "", "", ""}
		if t.taskFacts != nil {
			row = []string{
				t.Name, cmp.Or(t.Image, t.Environment), string(t.Split), either(t.HasSolution, "yes", "no"),
				strconv.Itoa(t.Steps), strconv.Itoa(t.Files), time.Duration(t.TimeoutSec * float64(time.Second)).String(),
			}
		}
		rows = append(rows, row)
	}
	printTable(os.Stdout, 4, []string{"task", "runs on", "split", "solution", "steps", "files", "time"}, rows)
	printRemarks(list)
}

// printRemarks says each thing once, since a benchmark's tasks are often made from one pattern.
func printRemarks(list []listedTask) {
	var remarks []string
	of := map[string][]string{}
	for _, t := range list {
		var own []string
		if t.taskFacts != nil {
			own = t.Notes
		} else if t.Status == "unsupported" {
			own = strings.Split(t.Reason, "\n")
		}
		for _, remark := range own {
			if of[remark] = append(of[remark], t.Name); len(of[remark]) == 1 {
				remarks = append(remarks, remark)
			}
		}
	}
	if len(remarks) > 0 {
		fmt.Println()
	}
	for _, remark := range remarks {
		who := of[remark][0]
		if more := len(of[remark]) - 1; more > 0 {
			who += " and " + plural(more, "other")
		}
		fmt.Println(text.EscapeLine(who + ": " + remark))
	}
}
