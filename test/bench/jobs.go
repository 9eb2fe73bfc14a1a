package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/test/sandbox/spark"
)

const jobsCluster = "jobs"

// manualJob gets no pods, which would cost the sandbox more CPU than all of Paddock uses.
func manualJob(cluster string) events.Request {
	return events.SparkJob{JobOptions: events.JobOptions{ClusterName: cluster}, SparkApplicationSpec: spark.Spec(spark.Manual, "true")}
}

// runJobs times the first burst, and goes on until all the jobs have finished.
func (b *bench) runJobs(ctx context.Context) error {
	if err := b.timeFloorJobs(ctx); err != nil {
		return err
	}
	if err := b.driver.do(ctx, events.SparkCreate{ClusterName: jobsCluster, NodeIDs: b.pool[:1]}); err != nil {
		return err
	}
	for done := 0; done < b.jobs; done += b.burst {
		var jobs []pending
		count := min(b.burst, b.jobs-done)
		took, err := b.untilApplicationsExist(ctx, jobsCluster, count, func() (err error) {
			jobs, err = b.driver.sendAll(ctx, count, func(int) events.Request { return manualJob(jobsCluster) })
			return err
		})
		if err == nil {
			err = b.complete(ctx, jobs)
		}
		if err != nil {
			return err
		}
		if done == 0 {
			b.submission.paddock = took
		}
	}
	return nil
}

func (b *bench) timeFloorJobs(ctx context.Context) (err error) {
	const cluster = "bare-jobs"
	r := b.rehearsal
	if err := r.round[0].replay(ctx, b.floor, r.namesFor(cluster)...); err != nil {
		return err
	}
	b.submission.floor, err = b.untilApplicationsExist(ctx, cluster, b.burst, func() error {
		return inParallel(ctx, b.burst, func(ctx context.Context, i int) error {
			return r.job.replay(ctx, b.floor, append(r.namesFor(cluster), r.jobID, fmt.Sprint("job-", i))...)
		})
	})
	return err
}

func (b *bench) applicationsOf(cluster string) metadata.ResourceInterface {
	return metadata.NewForConfigOrDie(b.box.Config).Resource(spark.Applications).Namespace("spark-" + cluster)
}

// untilApplicationsExist times from the start of send until a watch has seen n new SparkApplications.
func (b *bench) untilApplicationsExist(ctx context.Context, cluster string, n int, send func() error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	apps := b.applicationsOf(cluster)
	now, err := apps.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	seen := make(chan error, 1)
	go func() {
		_, err := watchtools.Until(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: apps.Watch}, func(event watch.Event) (bool, error) {
			if event.Type == watch.Added {
				n--
			}
			return n == 0, nil
		})
		seen <- err
	}()
	return timed(func() error {
		if err := send(); err != nil {
			return err
		}
		return <-seen
	})
}

// complete plays the operator, and waits for Paddock to end the jobs.
func (b *bench) complete(ctx context.Context, jobs []pending) error {
	const status = `{"status":{"driverInfo":{},"executionAttempts":1,"applicationState":{"state":"COMPLETED"}}}`
	apps := b.applicationsOf(jobsCluster)
	if err := inParallel(ctx, len(jobs), func(ctx context.Context, i int) error {
		_, err := apps.Patch(ctx, jobs[i].id, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
		return err
	}); err != nil {
		return err
	}
	return allSucceed(ctx, jobs)
}
