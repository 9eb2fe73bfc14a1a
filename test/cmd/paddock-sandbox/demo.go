package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-project/paddock/test/demo"
	"github.com/paddock-project/paddock/test/install"
	"github.com/paddock-project/paddock/test/sandbox"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take Paddock through a day's work on a sandbox, and check the outcome",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "paddock-demo-")
			if err != nil {
				return err
			}
			o := sandboxOptions{dir: dir, nodes: demo.Nodes}
			err = o.withPaddock(cmd.Context(), "", func(box *sandbox.Sandbox, paddock *install.Installation) error {
				return demo.Run(cmd.Context(), os.Stdout, box.Client, paddock.ClientURL)
			})
			if err != nil && cmd.Context().Err() == nil {
				return fmt.Errorf("%w\nThe logs are in %s", err, dir)
			}
			if removeErr := os.RemoveAll(dir); removeErr != nil {
				return removeErr
			}
			return err
		},
	}
}
