package starrockscluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/records"
)

const mostBlockers = 20

// tearDown stops every member. Nothing is decommissioned: the last BE would have nowhere to drain to.
func (p *pass) tearDown(ctx context.Context) error {
	if change := p.cluster.Change; change.Kind == records.Release && !change.Irrevocable {
		if err := p.awaitIdle(ctx, change.Drain); err != nil {
			return err
		}
		if err := p.cluster.PassPointOfNoReturn(); err != nil {
			return err
		}
	}
	p.hangUp()
	if err := p.stop(ctx, p.members); err != nil {
		return err
	}
	p.memories.Delete(p.cluster.UID)
	return nil
}

func (p *pass) awaitIdle(ctx context.Context, drain events.DrainMode) error {
	if drain == events.DrainEvict {
		return nil
	}
	blockers, unanswered := p.activity(ctx)
	if len(blockers) == 0 {
		return p.cluster.Warn(unanswered...)
	}
	if drain == events.DrainWait {
		return p.waiting("Waiting for %s", events.DescribeBlockers(blockers))
	}
	failure := events.Errorf(events.DrainBlocked, "StarRocks is running %s; try again with drain wait or evict", events.DescribeBlockers(blockers))
	failure.Details = &events.ErrorDetails{Blockers: blockers[:min(len(blockers), mostBlockers)]}
	return failure
}

// activity asks each FE what it is running. One that does not answer must not make a cluster impossible to release.
func (p *pass) activity(ctx context.Context) (blockers []events.Blocker, unanswered []string) {
	loadsKnown := false
	ask := func(fe *member) error {
		if err := p.connect(ctx, fe); err != nil {
			return err
		}
		queries, err := p.session.Queries(ctx)
		for _, id := range queries {
			blockers = append(blockers, events.Blocker{Kind: "Query", Name: id, NodeName: fe.NodeName})
		}
		if err != nil || loadsKnown {
			return err
		}
		loads, err := p.session.Loads(ctx)
		for _, label := range loads {
			blockers = append(blockers, events.Blocker{Kind: "Load", Name: label})
		}
		loadsKnown = err == nil
		return err
	}
	fes := p.reachableFEs()
	if len(fes) == 0 {
		return nil, []string{"no FE is ready, so running queries and loads were not looked for"}
	}
	for _, fe := range fes {
		if err := ask(fe); err != nil {
			unanswered = append(unanswered, fmt.Sprintf("%s did not say what it is running: %v", fe, err))
		}
	}
	return blockers, unanswered
}

// stop deletes some members' workloads, and returns nil once a live read shows their pods gone.
func (p *pass) stop(ctx context.Context, members []*member) error {
	for _, m := range members {
		own := func(live metav1.Object) bool {
			return kube.OwnedBy(live, p.cluster.UID) && live.GetLabels()[kube.AssignmentLabel] == m.AssignmentID
		}
		if _, err := p.term.Kube.DeleteOwned(ctx, statefulSets, p.cluster.Namespace, m.name, own); err != nil {
			return err
		}
		// The garbage collector leaves an orphaned pod, and can miss one after the API server has restarted.
		if _, err := p.term.Kube.DeleteOwned(ctx, podResource, p.cluster.Namespace, m.podName(), own); err != nil {
			return err
		}
	}
	// No kubelet will ever confirm the end of a pod on a lost node.
	for _, m := range only(members, func(m *member) bool { return !m.Lost }) {
		_, err := p.term.Kube.Metadata.Resource(podResource).Namespace(p.cluster.Namespace).Get(ctx, m.podName(), metav1.GetOptions{})
		if err == nil {
			return p.waiting("Stopping %s", m)
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
