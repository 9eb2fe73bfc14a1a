package jobsubmitter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-project/paddock/pkg/ledger"
	"github.com/paddock-project/paddock/pkg/records"
)

// floor is the room left on a cluster's nodes. It is reckoned node by node,
// since a total would admit an executor that fits on none of them.
type floor struct{ nodes []nodeRoom }

type nodeRoom struct {
	name string
	records.Size
}

func floorOf(members []records.Member) *floor {
	f := &floor{nodes: make([]nodeRoom, 0, len(members))}
	for _, m := range members {
		// A size that cannot be read counts as none.
		size := cmp.Or(m.Allocatable, m.Capacity)
		cpu, _ := resource.ParseQuantity(size.CPU)
		memory, _ := resource.ParseQuantity(size.Memory)
		f.nodes = append(f.nodes, nodeRoom{m.KubernetesNodeName, records.Size{MilliCPU: cpu.MilliValue(), Memory: memory.Value()}})
	}
	return f
}

// freeRoom is what the admitted jobs leave of the usable nodes.
func freeRoom(r ledger.Reader, cluster *records.Cluster) *floor {
	f := floorOf(cluster.Usable())
	jobs := records.Jobs.Find(r, records.RoomTerm(cluster.UID))
	slices.SortFunc(jobs, func(a, b *records.Job) int { return cmp.Compare(a.Seq, b.Seq) })
	var unbound []records.Room
	for _, job := range jobs {
		if job.Driver == nil || job.Driver.Node == "" {
			unbound = append(unbound, *job.Room)
		} else if at := slices.IndexFunc(f.nodes, func(n nodeRoom) bool { return n.name == job.Driver.Node }); at >= 0 {
			f.nodes[at].take(job.Room.Driver, 1)
		}
	}
	for _, job := range jobs {
		if job.Driver != nil && job.Driver.Node != "" {
			f.takeExecutors(*job.Room)
		}
	}
	for _, room := range unbound {
		if !f.place(room) {
			// It was admitted on more nodes than there are now, and comes first.
			f.takeExecutors(records.Room{Executor: room.Driver, Executors: 1})
			f.takeExecutors(room)
		}
	}
	return f
}

// holds says how many pods of a size fit.
func (n nodeRoom) holds(pod records.Size) int64 {
	count := int64(math.MaxInt32)
	if pod.MilliCPU > 0 {
		count = min(count, n.MilliCPU/pod.MilliCPU)
	}
	if pod.Memory > 0 {
		count = min(count, n.Memory/pod.Memory)
	}
	return max(count, 0)
}

func (n *nodeRoom) take(pod records.Size, count int64) {
	n.MilliCPU -= pod.MilliCPU * count
	n.Memory -= pod.Memory * count
}

// place takes the room for a job, if all of it is there. The driver goes
// where the scheduler would put it, on the emptiest node that will do.
func (f *floor) place(room records.Room) bool {
	if room == (records.Room{}) {
		return true
	}
	var slots int64
	for _, n := range f.nodes {
		slots += n.holds(room.Executor)
	}
	best := -1
	for i, n := range f.nodes {
		rest := n
		rest.take(room.Driver, 1)
		fits := n.holds(room.Driver) > 0 && slots-n.holds(room.Executor)+rest.holds(room.Executor) >= int64(room.Executors)
		if fits && (best < 0 || n.MilliCPU > f.nodes[best].MilliCPU) {
			best = i
		}
	}
	if best < 0 {
		return false
	}
	f.nodes[best].take(room.Driver, 1)
	f.takeExecutors(room)
	return true
}

// takeExecutors takes the room for as many of a job's executors as fit.
func (f *floor) takeExecutors(room records.Room) {
	left := int64(room.Executors)
	for i := 0; i < len(f.nodes) && left > 0; i++ {
		count := min(left, f.nodes[i].holds(room.Executor))
		f.nodes[i].take(room.Executor, count)
		left -= count
	}
}

func (f *floor) String() string {
	var total, largest records.Size
	for _, n := range f.nodes {
		total = records.Size{MilliCPU: total.MilliCPU + n.MilliCPU, Memory: total.Memory + n.Memory}
		largest = records.Size{MilliCPU: max(largest.MilliCPU, n.MilliCPU), Memory: max(largest.Memory, n.Memory)}
	}
	switch len(f.nodes) {
	case 0:
		return "no nodes"
	case 1:
		return "1 node of " + describeSize(total)
	}
	return fmt.Sprintf("%d nodes of %s in all, at most %s each", len(f.nodes), describeSize(total), describeSize(largest))
}

func describeRoom(room records.Room) string {
	text := "a driver of " + describeSize(room.Driver)
	switch room.Executors {
	case 0:
		return text
	case 1:
		return text + " plus 1 executor of " + describeSize(room.Executor)
	}
	return fmt.Sprintf("%s plus %d executors of %s", text, room.Executors, describeSize(room.Executor))
}

func describeSize(size records.Size) string {
	cores := strconv.FormatFloat(float64(size.MilliCPU)/1000, 'f', -1, 64)
	return cores + " CPU and " + resource.NewQuantity(size.Memory>>20<<20, resource.BinarySI).String()
}
