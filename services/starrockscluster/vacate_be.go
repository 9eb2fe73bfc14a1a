package starrockscluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/records"
	"github.com/paddock-project/paddock/pkg/starrocks"
)

// drainProgress notices when the tablet count stops falling.
type drainProgress struct {
	operation string
	fewest    int
	since     time.Time
}

// stalledFor notes a count, and returns how long ago it last reached a new low.
func (d *drainProgress) stalledFor(operation string, tablets int, now time.Time) time.Duration {
	if d.operation != operation || tablets < d.fewest {
		*d = drainProgress{operation: operation, fewest: tablets, since: now}
	}
	return now.Sub(d.since)
}

// drained reports whether a BE holds nothing and will be given nothing.
func drained(be *starrocks.Backend) bool {
	return be == nil || be.Tablets == 0 && (be.Decommissioned || !be.Alive)
}

// vacateBEs decommissions, stops and drops. It needs a view, so no step rests on a failed query.
func (p *pass) vacateBEs(ctx context.Context, leaving []*member) error {
	if len(leaving) == 0 {
		return nil
	}
	if len(leaving) == len(p.role(events.BE)) {
		return lastMember(events.BE)
	}
	if holding := only(leaving, func(m *member) bool { return !drained(p.view.backend(m)) }); len(holding) > 0 {
		return p.decommission(ctx, holding)
	}
	if err := p.depart(stopped, leaving...); err != nil {
		return err
	}
	if err := p.stop(ctx, leaving); err != nil {
		return err
	}
	// Until its pod was gone, a BE could register again or come back to life.
	if p.look(ctx); p.view == nil {
		return p.blinded()
	}
	listed := only(leaving, func(m *member) bool { return p.view.backend(m) != nil })
	if len(listed) == 0 {
		return nil
	}
	for _, m := range listed {
		be := p.view.backend(m)
		if !drained(be) {
			return p.decommission(ctx, []*member{m})
		}
		if err := p.alter(func(fe *starrocks.Client) error { return fe.DropBackend(ctx, be.Address) }); err != nil {
			return fmt.Errorf("drop %s: %w", m, err)
		}
	}
	return p.confirmDropped(ctx, listed)
}

// decommission has StarRocks move the tablets. A BE that has been stopped is started again for it.
func (p *pass) decommission(ctx context.Context, holding []*member) error {
	if err := p.depart(decommissioning, holding...); err != nil {
		return err
	}
	var addresses, nodes []string
	tablets := 0
	for _, m := range holding {
		be := p.view.backend(m)
		tablets, nodes = tablets+be.Tablets, append(nodes, m.NodeName)
		if !be.Decommissioned {
			addresses = append(addresses, be.Address)
		}
	}
	// One statement for all, so that StarRocks judges what would be left, and refuses all or none.
	if len(addresses) > 0 {
		err := p.alter(func(fe *starrocks.Client) error { return fe.Decommission(ctx, addresses...) })
		if reason := starrocks.RefusedDecommission(err); reason != "" {
			return events.Errorf(events.DecommissionRefused, "StarRocks refuses to decommission %s: %s", strings.Join(nodes, ", "), reason)
		}
		if err != nil {
			return fmt.Errorf("decommission %s: %w", strings.Join(nodes, ", "), err)
		}
	}
	progress := fmt.Sprintf("Decommissioning %s: %d tablets left", strings.Join(nodes, ", "), tablets)
	if p.drain.stalledFor(p.cluster.Change.OperationID, tablets, time.Now()) < p.stallAfter {
		return p.waiting("%s", progress)
	}
	return p.waiting("%s, and none has moved for over %s. Look for full disks, colocated tables, dropped tables in the recycle bin "+
		"and replicas that only a dead BE has; or cancel, which puts the BE back into service", progress, p.stallAfter)
}

func (p *pass) confirmDropped(ctx context.Context, dropped []*member) error {
	if p.look(ctx); p.view == nil {
		return p.blinded()
	}
	for _, m := range dropped {
		if p.view.backend(m) != nil || p.view.frontend(m) != nil {
			return p.waiting("Waiting for StarRocks to forget %s", m)
		}
	}
	return nil
}

// reinstate puts back into service the members whose scale-in was cancelled, refused or out of time.
func (p *pass) reinstate(ctx context.Context) error {
	vacating := p.cluster.Change != nil && p.cluster.Change.Step == records.Vacating
	for _, m := range p.those(func(m *member) bool { return p.departure(m) != "" && (!vacating || m.State != records.Leaving) }) {
		if p.view == nil {
			return p.blinded()
		}
		if be := p.view.backend(m); be != nil && be.Decommissioned {
			if err := p.alter(func(fe *starrocks.Client) error { return fe.CancelDecommission(ctx, be.Address) }); err != nil {
				return fmt.Errorf("cancel the decommission of %s: %w", m, err)
			}
			be.Decommissioned = false
		}
		delete(p.state.Departures, m.AssignmentID)
		if err := p.save(); err != nil {
			return err
		}
	}
	return nil
}
