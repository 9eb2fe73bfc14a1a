// Command bench measures Paddock beside a floor: bare client-go making the same
// Kubernetes writes in the same run. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/paddock-project/paddock/test/install"
)

// size is how much an installation holds, and how hard it is driven.
type size struct {
	nodes, clusters, jobs int
	// burst is how many of the jobs are sent at once, and timed.
	burst  int
	rounds int
	idle   time.Duration
}

func fullSize(scale float64, rounds int) size {
	scaled := func(n float64) int { return max(1, int(n*scale)) }
	return size{
		nodes: scaled(1000), clusters: scaled(200), jobs: scaled(10000), burst: scaled(2000),
		rounds: rounds, idle: time.Duration(max(5, scaled(60))) * time.Second,
	}
}

func (s size) tenth() size {
	return size{nodes: s.nodes / 10, clusters: s.clusters / 10, jobs: max(1, s.jobs/10), burst: max(1, s.burst/10), rounds: s.rounds}
}

func main() {
	scale := flag.Float64("scale", 1, "fraction of the full size: 1,000 nodes, 200 clusters and 10,000 jobs")
	rounds := flag.Int("rounds", 0, "how often each cluster operation is timed at each size (default 100 times the scale)")
	parent := flag.String("dir", os.TempDir(), "`directory` on the disk to measure; data and logs go in a new one under it")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if *rounds <= 0 {
		*rounds = max(3, int(100**scale))
	}
	err := run(ctx, *parent, fullSize(*scale, *rounds))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, parent string, full size) error {
	binary, err := install.Build(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "paddock-bench-")
	if err != nil {
		return err
	}
	small, err := measure(ctx, filepath.Join(dir, "tenth"), binary, full.tenth())
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	}
	large, err := measure(ctx, filepath.Join(dir, "full"), binary, full)
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	}
	if missed := report(os.Stdout, small, large); missed > 0 {
		err = fmt.Errorf("targets missed: %d", missed)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+"  "+format+"\n", args...)
}
