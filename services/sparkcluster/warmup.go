package sparkcluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/lifecycle"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/service"
)

// parallelWrites bounds the pods that one cluster creates or deletes at a time.
const parallelWrites = 16

// warmer runs one pod on each node that a change must warm. The pods are the
// only state: they last as long as the change, and an Active member is warm.
type warmer struct {
	client   *kube.Client
	pods     *kube.Cache[*corev1.Pod]
	patience time.Duration
	// progress holds a *progress for each cluster that is being warmed, by uid.
	progress sync.Map
}

// progress is what the cache of pods cannot tell. Losing it only costs time.
type progress struct {
	operationID string
	// created holds, by pod name, when a pod that the cache has yet to show was made.
	created map[string]time.Time
	stuck   map[string]*stuck
	// refusedSince is when Kubernetes began to forbid the pods.
	refusedSince time.Time
}

// stuck is a container that the kubelet keeps failing to pull or create.
type stuck struct {
	since time.Time
	why   string
}

// cacheLag is how long a new pod is given to show in the cache.
const cacheLag = 2 * time.Second

func newWarmer(t *service.Term, wake func(string), patience time.Duration) *warmer {
	w := &warmer{client: t.Kube, patience: patience}
	w.pods = kube.NewCache(t.Context, &corev1.Pod{}, t.Kube.CoreV1().Pods(metav1.NamespaceAll), kube.CacheOptions[*corev1.Pod]{
		// A job can carry the component label, but not an assignment's.
		LabelSelector: strings.Join([]string{kube.Managed, componentLabel + "=" + warmUp, kube.AssignmentLabel}, ","),
		Slim:          func(pod *corev1.Pod) { pod.Spec = corev1.PodSpec{} },
		Index:         func(pod *corev1.Pod) []string { return []string{pod.Labels[kube.ClusterUIDLabel]} },
		Changed:       func(pod *corev1.Pod) { wake(pod.Labels[kube.ClusterUIDLabel]) },
	})
	records.Clusters.Watch(t.Context, t.Store, func(before, after *records.Cluster) {
		if before != nil && (after == nil || after.Change == nil) {
			w.progress.Delete(before.UID)
		}
	})
	return w
}

// cold returns the members that the change in progress has to warm.
func cold(c *records.Cluster) []records.Member {
	wanted := warmthOf(c.UID, c.Wanted().SparkConfig)
	switch {
	case c.Change == nil || c.Change.Step != records.Provisioning || wanted.image == "":
		return nil
	case c.Change.Kind != records.Update:
		return c.In(records.Joining)
	case wanted != warmthOf(c.UID, c.SparkConfig):
		return c.In(records.Active)
	}
	return nil
}

// warm returns nil once no member is cold, and removes the pods of earlier changes and those that must be made again.
func (w *warmer) warm(ctx context.Context, c *lifecycle.Cluster, account metav1.Object) error {
	if err := w.pods.AwaitFilled(ctx); err != nil {
		return err
	}
	var members []records.Member
	var warnings []string
	wanted := map[string]bool{}
	for _, member := range cold(c.Cluster) {
		if member.Lost {
			warnings = append(warnings, fmt.Sprintf("%s is lost and was not warmed; if it returns, its first jobs will fetch what they need", member.NodeName))
			continue
		}
		members, wanted[warmUpName(c.Cluster, member)] = append(members, member), true
	}
	if err := w.removeOthers(ctx, c.UID, wanted); err != nil {
		return err
	}
	if len(members) > 0 {
		p := w.progressOf(c.Cluster)
		if err := w.startMissing(ctx, c.Cluster, p, members, account); err != nil {
			return err
		}
		if err := w.await(c.Cluster, p, members); err != nil {
			return err
		}
	}
	if c.Change == nil || c.Change.Kind != records.Update {
		return nil
	}
	return c.Warn(warnings...)
}

func (w *warmer) progressOf(c *records.Cluster) *progress {
	if known, ok := w.progress.Load(c.UID); ok && known.(*progress).operationID == c.Change.OperationID {
		return known.(*progress)
	}
	p := &progress{operationID: c.Change.OperationID, created: map[string]time.Time{}, stuck: map[string]*stuck{}}
	w.progress.Store(c.UID, p)
	return p
}

func (w *warmer) removeOthers(ctx context.Context, uid string, wanted map[string]bool) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, pod := range w.pods.Find(uid) {
		if (!wanted[pod.Name] || turnedAway(pod)) && pod.DeletionTimestamp == nil {
			writes.Go(func() error {
				_, err := w.client.DeleteOwned(ctx, corev1.SchemeGroupVersion.WithResource("pods"), pod.Namespace, pod.Name, func(live metav1.Object) bool {
					return live.GetUID() == pod.UID && kube.OwnedBy(live, uid)
				})
				return err
			})
		}
	}
	return writes.Wait()
}

func (w *warmer) startMissing(ctx context.Context, c *records.Cluster, p *progress, members []records.Member, account metav1.Object) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, member := range members {
		name := warmUpName(c, member)
		if w.pods.Get(c.Namespace, name) != nil {
			delete(p.created, name)
		} else if time.Since(p.created[name]) >= cacheLag {
			p.created[name] = time.Now()
			writes.Go(func() error {
				_, err := w.client.CoreV1().Pods(c.Namespace).Create(ctx, warmUpPod(c, member, account), metav1.CreateOptions{FieldManager: kube.FieldManager})
				if apierrors.IsAlreadyExists(err) {
					return nil
				}
				return err
			})
		}
	}
	err := writes.Wait()
	if err == nil {
		p.refusedSince = time.Time{}
		return nil
	}
	clear(p.created)
	// A refusal may pass, as when a quota frees up; one by Pod Security never does.
	refused := apierrors.IsForbidden(err)
	if refused && p.refusedSince.IsZero() {
		p.refusedSince = time.Now()
	}
	if apierrors.IsInvalid(err) || refused && time.Since(p.refusedSince) >= w.patience {
		return events.Errorf(events.ProvisioningFailed, "Kubernetes refuses the pods that warm the nodes: %v", err)
	}
	return fmt.Errorf("start the pods that warm the nodes: %w", err)
}

// await sums the pods up: the first failure, or else the first wait.
func (w *warmer) await(c *records.Cluster, p *progress, members []records.Member) error {
	var waits []string
	var again time.Duration
	for _, member := range members {
		name := warmUpName(c, member)
		state := stateOf(w.pods.Get(c.Namespace, name))
		switch state.kind {
		case warm:
			continue
		case unseen:
			again = cacheLag
		case failing:
			if p.stuck[name] == nil {
				p.stuck[name] = &stuck{time.Now(), state.why}
			}
			// The first reason is kept: an older kubelet's back-off message no longer has it.
			state.why = p.stuck[name].why
			left := w.patience - time.Since(p.stuck[name].since)
			if again = min(cmp.Or(again, left), left); left > 0 {
				break
			}
			fallthrough
		case failed:
			return events.Errorf(events.ProvisioningFailed, "%s could not be warmed: %s; check sparkConfig's image, imagePullSecrets, packages and repositories", member.NodeName, state.why)
		}
		waits = append(waits, member.NodeName+": "+state.why)
	}
	if len(waits) == 0 {
		return nil
	}
	return service.WaitingFor(again, "Warming nodes, %d of %d done; %s", len(members)-len(waits), len(members), waits[0])
}
