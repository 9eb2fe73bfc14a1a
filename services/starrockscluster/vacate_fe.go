package starrockscluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

func majority(some, all int) bool { return some > all/2 }

// voters counts the FEs that elect the leader.
func (v *view) voters() (alive, all int) {
	for _, fe := range v.frontends {
		if fe.Votes {
			all++
			if fe.Alive {
				alive++
			}
		}
	}
	return alive, all
}

// vacateFEs drops one follower a pass, and then stops them. A follower that is
// stopped first still counts towards the quorum, and cannot vote for its own removal.
func (p *pass) vacateFEs(ctx context.Context, leaving []*member) error {
	if len(leaving) == 0 {
		return nil
	}
	if len(leaving) == len(p.role(events.FE)) {
		return lastMember(events.FE)
	}
	if listed := only(leaving, func(m *member) bool { return p.view.frontend(m) != nil }); len(listed) > 0 {
		return p.dropOneFE(ctx, listed)
	}
	if err := p.depart(stopped, leaving...); err != nil {
		return err
	}
	if err := p.stop(ctx, leaving); err != nil {
		return err
	}
	// An FE that had never joined adds itself whenever its pod starts.
	return p.confirmDropped(ctx, leaving)
}

func (p *pass) dropOneFE(ctx context.Context, listed []*member) error {
	for _, m := range listed {
		if p.departure(m) == handingOver && !m.Lost && p.trouble(m) != "" {
			return p.waiting("Waiting for %s to come back as a follower: %s", m, p.trouble(m))
		}
	}
	dead := only(listed, func(m *member) bool { return !p.view.frontend(m).Alive })
	alive, all := p.view.voters()
	if staying, stayingAlive := all-len(listed), alive-len(listed)+len(dead); !majority(stayingAlive, staying) {
		return events.Errorf(events.DecommissionRefused, "only %d of the %d FEs that would be left are alive, which is no quorum; remove the dead ones first", stayingAlive, staying)
	}
	if i := slices.IndexFunc(listed, p.view.leads); i >= 0 {
		return p.handOver(ctx, listed[i])
	}
	// The dead go first: each one lowers the quorum and costs no vote.
	next := append(dead, listed...)[0]
	if err := p.depart(stopped, next); err != nil {
		return err
	}
	if err := p.alter(func(fe *starrocks.Client) error { return fe.DropFollower(ctx, p.view.frontend(next).Address) }); err != nil {
		return fmt.Errorf("drop %s: %w", next, err)
	}
	return p.waiting("Dropped %s", next)
}

// handOver restarts the leader, which cannot be dropped, so that the others elect one of themselves.
func (p *pass) handOver(ctx context.Context, leader *member) error {
	if alive, all := p.view.voters(); !majority(alive-1, all) {
		return events.Errorf(events.DecommissionRefused,
			"%s is the leader, and the %d others that are alive are too few to elect another; first add an FE, or remove a dead one", leader, alive-1)
	}
	if err := p.depart(handingOver, leader); err != nil {
		return err
	}
	if podReady(leader.pod) {
		if err := p.deletePod(ctx, leader); err != nil {
			return err
		}
	}
	return p.waiting("Restarting %s, so that another becomes the leader", leader)
}
