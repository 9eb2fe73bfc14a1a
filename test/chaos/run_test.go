package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/client"
	"github.com/paddock-project/paddock/test/harness"
)

const (
	poolSize     = 24
	sharedSecret = "chaos-credentials"
)

// run is one spell of chaos.
type run struct {
	*harness.Env
	// pool stays in the pool throughout. spares are added and deleted.
	pool, spares []string
	// secretValue must show up nowhere.
	secretValue string
	history     *history
	decoys      []decoy

	sentCount atomic.Int64
	mu        sync.Mutex
	// acknowledged holds the requests that NATS has stored, by operation.
	acknowledged map[string]request
	// tampered holds the jobs whose objects a fault has deleted.
	tampered   map[string]bool
	violations []string
}

// violate records that a guarantee, by its number in docs/guarantees.md, was broken.
func (r *run) violate(guarantee int, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, fmt.Sprintf("guarantee %d: ", guarantee)+fmt.Sprintf(format, args...))
}

// runChaos returns the violations. An empty binary means the checkout's own.
func runChaos(t *testing.T, binary string, operations, faults int) []string {
	e := harness.Private(t, harness.Options{
		Binary: binary, ThreeNATS: true, Proxy: true, OwnSandbox: true,
		Flags: append([]string{"--image-pull-patience=1s"}, harness.StarRocksFlags...),
	})
	for _, active := range e.Paddock.Replicas() {
		e.AddReplica(active.Service)
	}
	r := &run{Env: e, secretValue: rand.Text(), acknowledged: map[string]request{}, tampered: map[string]bool{}}
	r.pool, r.spares = e.Pool(poolSize), e.Machines(3)
	r.history = recordHistory(e)
	r.plantDecoys()
	_, err := e.Kube.CoreV1().Secrets("paddock-system").Create(e.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: sharedSecret, Annotations: map[string]string{"paddock.io/clusters": "spark/*,starrocks/*"}},
		StringData: map[string]string{"password": r.secretValue},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	started := time.Now()
	var teams sync.WaitGroup
	// A fault that has yet to be injected holds the requests back, so that the two stay mixed.
	allowed := make(chan struct{}, operations)
	for i := range teamCount {
		teams.Go(func() { newTeam(r, i).work(allowed) })
	}
	injected := r.injectFaults(faults, operations, allowed)
	close(allowed)
	teams.Wait()

	if r.awaitEndings() {
		r.checkAgreement()
		r.checkIdleness()
		r.checkCapacityFirst()
	}
	story := e.Events(client.EventFilter{})
	r.checkOperations(story)
	r.checkLoans(story)
	r.checkReleases(story)
	r.checkJobs(story)
	r.checkTablets(story)
	r.checkSecrecy(story)
	r.checkPlacement()
	r.checkDecoys()
	t.Logf("seed %d: %d requests and %d faults in %s\nfaults: %v\noutcomes: %v",
		*seed, r.sentCount.Load(), faults, time.Since(started).Round(time.Second), injected, outcomes(story))
	return r.violations
}

// eventually reports the violations that check still finds after the harness' patience.
func (r *run) eventually(guarantee int, check func(context.Context) []string) bool {
	ctx := r.Context()
	var found []string
	for ctx.Err() == nil {
		if now := check(ctx); len(now) == 0 {
			return true
		} else if ctx.Err() == nil {
			found = now
		}
		time.Sleep(500 * time.Millisecond)
	}
	for _, violation := range found {
		r.violate(guarantee, "%s", violation)
	}
	return false
}

func (r *run) awaitEndings() bool {
	open := slices.Sorted(maps.Keys(r.acknowledged))
	return r.eventually(9, func(ctx context.Context) (stuck []string) {
		open = slices.DeleteFunc(open, func(id string) bool {
			op, err := r.Client.Operation(ctx, id)
			if err != nil {
				stuck = append(stuck, fmt.Sprintf("%s was acknowledged, but: %v", id, err))
			} else if !op.Ended() {
				stuck = append(stuck, fmt.Sprintf("%s (%s %s) has not ended: %s: %s", id, op.Request.Type, op.ResourceRef, op.Step, op.Message))
			}
			return err == nil && op.Ended()
		})
		return stuck
	})
}

// outcomes shows how much of a run did real work.
func outcomes(story []client.Event) map[string]int {
	counts := map[string]int{}
	for _, op := range endings(story) {
		if op.Error != nil {
			counts[string(op.Error.Code)]++
		} else {
			counts[string(op.Phase)]++
		}
	}
	return counts
}

// dataOf decodes the events of some topics that share a type, in order.
func dataOf[Data any](story []client.Event, topics ...events.Topic[Data]) []*Data {
	var all []*Data
	for _, event := range story {
		for _, topic := range topics {
			if event.Kind() == topic.Kind {
				all = append(all, must(topic.Decode(&event.Event)))
			}
		}
	}
	return all
}

func endings(story []client.Event) []*events.Operation {
	return dataOf(story, events.OnOperationSucceeded, events.OnOperationFailed, events.OnOperationCancelled)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
