package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/test/install"
	"github.com/paddock-project/paddock/test/sandbox"
	"github.com/paddock-project/paddock/test/sandbox/kubelet"
)

const (
	// clusterSize is the nodes of a timed cluster. Its scale-out adds as many again.
	clusterSize = 10
	// standingSize is the nodes of each cluster that only stands there.
	standingSize = 3
)

// bench is one sandbox with one Paddock, and what has been measured on it.
type bench struct {
	size
	dir, binary string
	box         *sandbox.Sandbox
	paddock     *install.Installation
	driver      *driver
	floor       rest.Interface
	rehearsal   *rehearsal
	// pool starts with the jobs' node, then the timed cluster's, then the standing clusters'.
	pool []string

	fsync, batch         samples
	adoption, submission pair[time.Duration]
	// operations has an entry for each request of roundOf.
	operations []pair[samples]
	usage      []usage
	idleWrites int
	recoveries []recovery
}

// pair is one measure, taken of Paddock and of the floor.
type pair[T any] struct{ paddock, floor T }

func measure(ctx context.Context, dir, binary string, s size) (*bench, error) {
	s.nodes = max(s.nodes, 1+2*clusterSize+standingSize*s.clusters)
	progress("A sandbox for %d nodes, %d clusters and %d jobs", s.nodes, s.clusters, s.jobs)
	box, err := sandbox.Start(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer box.Stop()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	b := &bench{size: s, dir: dir, binary: binary, box: box}
	if err := b.prepare(ctx); err != nil {
		return nil, err
	}
	defer b.paddock.Kill()
	defer b.driver.close()
	for _, replica := range b.paddock.Replicas() {
		progress("  Profiles of %s: %s/debug/pprof/", replica.Name, replica.AdminURL)
	}
	progress("  Profiles of nats: %s/debug/pprof/", b.paddock.NATSAdminURL)

	type step struct {
		title string
		run   func(context.Context) error
	}
	steps := []step{
		{"Adopting the nodes", b.timeAdoption},
		{"Creating the standing clusters", b.createStandingClusters},
		{"Running the jobs", b.runJobs},
		{"Timing the disk and bare batches", b.timeDisk},
		{"Timing the cluster operations", b.timeRounds},
	}
	if s.idle > 0 {
		steps = append(steps, step{"Watching it idle", b.watchIdle}, step{"Killing each service", b.timeRecoveries})
	}
	for _, step := range steps {
		progress("  %s", step.title)
		if err := step.run(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", step.title, err)
		}
	}
	return b, nil
}

func (b *bench) prepare(ctx context.Context) error {
	pool, floorNodes := sandbox.NumberedNodes("node", b.nodes, nil), sandbox.NumberedNodes("spare", 2*clusterSize, nil)
	pool[0].CPU, pool[0].Memory = "100000", "1Pi" // room for any number of jobs
	b.pool = namesOf(pool)
	if err := b.box.StartKubelet(ctx, b.box.Log).AddNodes(ctx, append(pool, floorNodes...)...); err != nil {
		return err
	}
	if err := b.createUsers(ctx); err != nil {
		return err
	}
	floor, err := kubernetes.NewForConfig(as(floorUser, b.box.Config))
	if err != nil {
		return err
	}
	b.floor = floor.CoreV1().RESTClient()
	if b.rehearsal, err = b.rehearse(ctx, namesOf(floorNodes)); err != nil {
		return err
	}
	if err := b.awaitQuiet(ctx); err != nil {
		return err
	}
	b.paddock, b.driver, err = b.startPaddock(ctx, filepath.Join(b.dir, "paddock"), as(paddockUser, b.box.Config))
	return err
}

func namesOf(nodes []kubelet.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func (b *bench) startPaddock(ctx context.Context, dir string, config *rest.Config) (*install.Installation, *driver, error) {
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := sandbox.WriteKubeconfig(kubeconfig, config); err != nil {
		return nil, nil, err
	}
	profiles := []string{"--admin-profiles"}
	paddock, err := install.Start(ctx, install.Options{Dir: dir, Binary: b.binary, Kubeconfig: kubeconfig, Flags: profiles, NATSFlags: profiles})
	if err != nil {
		return nil, nil, err
	}
	d, err := newDriver(paddock.ClientURL)
	if err == nil {
		// A ready process may not hold its lease yet.
		err = d.do(ctx, events.NodeDelete{NodeName: "unknown"})
	}
	if err != nil {
		paddock.Kill()
	}
	return paddock, d, err
}

func (b *bench) timeAdoption(ctx context.Context) (err error) {
	b.adoption.floor, err = timed(func() error {
		return inParallel(ctx, b.nodes, func(ctx context.Context, i int) error {
			return b.rehearsal.adopt.replay(ctx, b.floor, b.rehearsal.node, b.pool[i])
		})
	})
	if err == nil {
		err = b.unmark(ctx)
	}
	if err != nil {
		return err
	}
	b.adoption.paddock, err = timed(func() error {
		return b.driver.doAll(ctx, b.nodes, func(i int) events.Request { return events.NodeAdd{NodeName: b.pool[i]} })
	})
	return err
}

func (b *bench) createStandingClusters(ctx context.Context) error {
	nodes := b.pool[1+2*clusterSize:]
	return b.driver.doAll(ctx, b.clusters, func(i int) events.Request {
		return events.SparkCreate{ClusterName: fmt.Sprint("standing-", i), NodeIDs: nodes[i*standingSize:][:standingSize]}
	})
}
