package starrockscluster

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

// roll brings the members to the wanted blueprints, one at a time. With no
// change in progress it is taking back what a failed update did.
func (p *pass) roll(ctx context.Context) error {
	var outdated, done []*member
	for _, m := range p.members {
		if p.outdated(m) {
			outdated = append(outdated, m)
		} else if !m.Lost {
			done = append(done, m)
		}
	}
	updating := p.cluster.Change != nil
	switch {
	case len(outdated) > 0:
	case !updating:
		return p.prune(ctx)
	default:
		if err := p.await(only(done, p.changes)); err != nil {
			return err
		}
		return p.tenancy.Settle(ctx, p.cluster)
	}
	if i := slices.IndexFunc(outdated, func(m *member) bool { return m.Lost }); i >= 0 && updating {
		return events.Errorf(events.ClusterUnavailable, "%s is lost, and restarting others could leave too few; scale it in first", outdated[i])
	}
	// Restarting what is down anyway costs nothing, and may be what brings it back.
	// This also finishes the restart of a member whose turn has begun.
	if begun := only(outdated, func(m *member) bool {
		return !m.Lost && (!podReady(m.pod) || m.revision == p.wanted[m.Role].revision)
	}); len(begun) > 0 {
		return gravest(p.restart(ctx, begun...), p.waiting("Restarting %s", begun[0]))
	}
	if err := p.await(done); err != nil {
		return err
	}
	if outdated = only(outdated, func(m *member) bool { return !m.Lost }); len(outdated) == 0 {
		return nil
	}
	if p.view == nil {
		return p.blinded()
	}
	next := slices.MinFunc(outdated, func(a, b *member) int { return cmp.Compare(p.turn(a), p.turn(b)) })
	if next.Role == events.FE && p.trouble(next) == "" {
		// One or two FEs have no quorum to spare even when all is well.
		if alive, all := p.view.voters(); alive < all && !majority(alive-1, all) {
			return p.waiting("Waiting to restart %s: only %d of %d FEs are alive", next, alive, all)
		}
	}
	return gravest(p.restart(ctx, next), p.waiting("Restarting %s", next))
}

func (p *pass) outdated(m *member) bool {
	wanted := p.wanted[m.Role].revision
	return m.revision != wanted || m.pod != nil && m.pod.Annotations[revisionAnnotation] != wanted
}

func (p *pass) changes(m *member) bool {
	return p.wanted[m.Role].revision != p.inForce[m.Role].revision
}

// turn orders a roll. A BE may be newer than an FE and not the reverse, so the way back starts with the FEs.
func (p *pass) turn(m *member) int {
	switch {
	case p.trouble(m) != "":
		return 0
	case m.Role == events.BE && p.cluster.Change != nil:
		return 1
	case m.Role == events.BE:
		return 4
	case p.view.leads(m):
		return 3
	}
	return 2
}

func (p *pass) restart(ctx context.Context, members ...*member) error {
	for _, m := range members {
		if err := p.applyWorkload(ctx, m, p.wanted[m.Role]); err != nil {
			return err
		}
		if m.templateSeen && m.pod != nil && m.pod.Annotations[revisionAnnotation] != m.revision {
			if err := p.deletePod(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// deletePod deletes the pod that this pass has seen, and never its successor.
func (p *pass) deletePod(ctx context.Context, m *member) error {
	_, err := p.term.Kube.DeleteOwned(ctx, podResource, p.cluster.Namespace, m.pod.Name, func(live metav1.Object) bool { return live.GetUID() == m.pod.UID })
	return err
}

// prune removes the conf files of earlier settings.
func (p *pass) prune(ctx context.Context) error {
	clear(p.awaited)
	return p.keeper.Prune(ctx, configMaps, p.cluster.UID, func(conf metav1.Object) bool {
		b := p.wanted[events.Role(conf.GetLabels()[starrocks.RoleLabel])]
		return b != nil && conf.GetName() != b.confName
	})
}
