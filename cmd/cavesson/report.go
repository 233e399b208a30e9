package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/report"
)

func reportCommand() *cobra.Command {
	var o report.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report RUN_OR_EVALS_OR_EVOLUTION -o DIR",
		Short: "Write a run as static HTML: the scores, and each trial's conversation",
		Example: `  cavesson report first-run -o report
  cavesson report first-run -o site --public
  cavesson report evals -o site --split validation
  cavesson report evolution -o lineage`,
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := requireFlags(cmd, "out"); err != nil {
				return err
			}
			o.Run = args[0]
			r, err := report.Prepare(o)
			if err != nil {
				return err
			}
			summary, err := r.Write(cmd.Context())
			if err != nil {
				return failed(err)
			}
			return failed(printResult(summary, asJSON, printReport))
		},
	}
	cmd.Flags().StringVarP(&o.Out, "out", "o", "", "a new or empty `folder`, or an earlier report, which is replaced")
	cmd.Flags().StringVar(&o.Baseline, "baseline", "", "the harness or `label` to compare with (default none, or else the first)")
	cmd.Flags().BoolVar(&o.Public, "public", false, "leave out conversations, reasons, digests and this machine's paths")
	splitFlag(cmd, &o.Split)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printReport(s report.Summary) {
	fmt.Println(text.EscapeLine(s.Verdict))
	if s.Notice != "" {
		fmt.Println(s.Notice)
	}
	if s.Trials == 0 {
		fmt.Printf("The report is in %s\n", text.EscapeLine(s.Index))
		return
	}
	fmt.Printf("The report on %s is in %s\n", plural(s.Trials, "trial"), text.EscapeLine(s.Index))
}
