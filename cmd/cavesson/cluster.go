package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

func clusterCommand() *cobra.Command {
	var out, keyFile string
	initialise := &cobra.Command{
		Use:   "init -o DIR",
		Short: "Write the configuration of a stand-alone nats-server",
		Example: `  cavesson cluster init -o nats
  (cd nats && nats-server -c nats.conf)
  cavesson run --config matrix.yaml --out first-run --nats tls://nats.example.com:4222 --invite invite.json`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := require(cmd, "out"); err != nil {
				return err
			}
			key, from, err := loadKey(keyFile, true)
			if err != nil {
				return err
			}
			file, err := key.WriteServerConfig(out)
			if err == nil {
				fmt.Println(text.EscapeLine(fmt.Sprintf("Wrote %s. Its server admits the coordinators that have %s, and their workers.", file, from)))
			}
			return err
		},
	}
	initialise.Flags().StringVarP(&out, "out", "o", "", "a new `folder`")
	settings.List{clusterKeySetting(&keyFile)}.Register(initialise.Flags())
	return group("cluster", "Set up a server that outlasts its coordinators", initialise)
}
