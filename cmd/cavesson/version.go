package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of cavesson, and of its ABI and run folders",
		Example: "  cavesson version --json",
		Args:    exactArgs(0),
		RunE: func(*cobra.Command, []string) error {
			system := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return failed(printJSON(map[string]any{
					"version": version.String(), "system": system, "go": runtime.Version(),
					"abi": abi.Module, "abi_revision": abi.Revision, "run_format": runfolder.Format,
				}))
			}
			fmt.Printf("cavesson %s (%s, %s)\nABI %s, revision %d; run folders of format %d\n",
				version.String(), system, runtime.Version(), abi.Module, abi.Revision, runfolder.Format)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
