package starrockscluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock-project/paddock/events"
)

// mostCrashes take the kubelet about five minutes.
const mostCrashes = 5

// vigil is when the wait for a member began, and how often it had restarted by then.
type vigil struct {
	operation string
	since     time.Time
	restarts  int32
}

// await returns nil once some members are alive. It fails if one that has been started keeps crashing, or takes too long.
func (p *pass) await(members []*member) error {
	var operation string
	if p.cluster.Change != nil {
		operation = p.cluster.Change.OperationID
	}
	var worst error
	// The FEs come first: while they are down, the BEs' troubles are only a symptom.
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(a, b *member) int { return cmp.Compare(b.Role, a.Role) }) {
		trouble := p.trouble(m)
		if trouble == "" {
			delete(p.awaited, m.AssignmentID)
			continue
		}
		v, begun := p.awaited[m.AssignmentID]
		if !begun || v.operation != operation || m.revision == "" {
			v = vigil{operation: operation, since: time.Now(), restarts: m.restarts()}
			p.awaited[m.AssignmentID] = v
		}
		err := p.waiting("Waiting for %s: %s", m, trouble)
		if m.restarts()-v.restarts >= mostCrashes && trouble != notReady {
			err = events.Errorf(events.ProvisioningFailed, "%s keeps crashing: %s", m, trouble)
		} else if time.Since(v.since) > p.startTimeout {
			err = events.Errorf(events.ProvisioningFailed, "%s has not come alive within %s: %s", m, p.startTimeout, trouble)
		}
		worst = gravest(worst, err)
	}
	return worst
}

// restarts counts those of a pod that is not ready. One that is has got over them.
func (m *member) restarts() (most int32) {
	if m.pod != nil && !podReady(m.pod) {
		for _, c := range slices.Concat(m.pod.Status.InitContainerStatuses, m.pod.Status.ContainerStatuses) {
			most = max(most, c.RestartCount)
		}
	}
	return most
}
