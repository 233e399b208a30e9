package main

import (
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/plain"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func tasksCommand() *cobra.Command {
	imports := group("import", "Turn a benchmark into task folders", importHumanEvalCommand())
	return group("tasks", "List and import tasks", listTasksCommand(), imports)
}

// group is a command that only holds others. Left to itself, cobra takes an unknown one for a request for help.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("name a command; see `%s --help`", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

type listedTask struct {
	Name        string  `json:"name"`
	Digest      string  `json:"digest"`
	Files       int     `json:"files"`
	TimeoutSec  float64 `json:"timeout_sec"`
	HasSolution bool    `json:"has_solution"`
}

func listTasksCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list DIR",
		Short:   "Read each task in a folder, and list them",
		Example: "  cavesson tasks list examples/tasks",
		Args:    arguments(1),
		RunE: func(_ *cobra.Command, args []string) error {
			tasks, err := task.LoadAll(args[0])
			if err != nil {
				return failed(err)
			}
			var list []listedTask
			var rows [][]string
			for _, t := range tasks {
				list = append(list, listedTask{t.Name, t.Digest, len(t.Manifest), t.AgentTimeout.Seconds(), t.HasSolution()})
				rows = append(rows, []string{t.Name, strconv.Itoa(len(t.Manifest)), t.AgentTimeout.String(), map[bool]string{true: "yes", false: "no"}[t.HasSolution()]})
			}
			if asJSON {
				return failed(printJSON(map[string]any{"tasks": list}))
			}
			printTable(os.Stdout, 1, []string{"task", "files", "time", "solution"}, rows)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func importHumanEvalCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "humaneval FILE -o DIR",
		Short:   "Import OpenAI's HumanEval, from JSON Lines, gzipped or not",
		Example: "  cavesson tasks import humaneval HumanEval.jsonl.gz -o humaneval",
		Args:    arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := require(cmd, "output"); err != nil {
				return err
			}
			n, err := task.ImportHumanEval(args[0], out)
			if err != nil {
				return failed(err)
			}
			if asJSON {
				return failed(printJSON(map[string]any{"tasks": n, "out": out}))
			}
			fmt.Printf("Wrote %s to %s\n", plural(n, "task"), plain.Line(out))
			return nil
		},
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "a new or empty `folder`")
	jsonFlag(cmd, &asJSON)
	return cmd
}
