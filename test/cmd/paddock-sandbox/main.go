// Command paddock-sandbox runs a local Kubernetes cluster with simulated nodes, to try Paddock on.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

func main() {
	klog.SetLogger(logr.Discard()) // client-go complains of every watch that the stop breaks
	root := &cobra.Command{
		Use:           "paddock-sandbox",
		Short:         "Run a real Kubernetes control plane with simulated nodes",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(upCommand(), devCommand(), demoCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock-sandbox:", err)
		os.Exit(1)
	}
}
