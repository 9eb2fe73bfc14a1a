package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/paddock-project/paddock/pkg/records"
)

// gateway is the one service that an installation can do without.
const gateway = "gateway"

var serviceNames = []string{records.Inventory, records.SparkCluster, records.StarRocksCluster, records.JobSubmitter, records.Cleaner, gateway}

const (
	// leastNATS has atomic batches.
	leastNATS = "2.12.0"
	// leastPayload has room for the record of a cluster of 500 nodes.
	leastPayload = 8 << 20
)

// services returns the report of each service that answers.
func (d *Doctor) services(ctx context.Context) map[string]*report {
	answers, errs := make([]*report, len(serviceNames)), make([]error, len(serviceNames))
	var asking sync.WaitGroup
	for i, name := range serviceNames {
		asking.Go(func() { answers[i], errs[i] = askService(ctx, d.Client.Conn(), name) })
	}
	asking.Wait()

	c, reports, versions := d.check("services"), map[string]*report{}, map[string]bool{}
	var running []string
	for i, name := range serviceNames {
		switch absent := errors.Is(errs[i], nats.ErrNoResponders); {
		case errs[i] == nil:
			reports[name], versions[answers[i].Version], running = answers[i], true, append(running, name)
		case absent && name == gateway:
		case absent:
			c.fail("Run `paddock serve "+name+"`, or see in its log why it does not start. Its requests wait meanwhile.", "%s is not running", name)
		default:
			c.fail("See its log, and restart it.", "%s does not answer: %v", name, errs[i])
		}
	}
	builds := strings.Join(slices.Sorted(maps.Keys(versions)), ", ")
	if len(versions) > 1 {
		c.warn("Finish the upgrade.", "the services are of different versions: %s", builds)
	}
	c.otherwise("%s (version %s)", strings.Join(running, ", "), builds)
	return reports
}

func (d *Doctor) nats(reports map[string]*report) {
	c, connected := d.check("nats"), d.Client.Conn().ConnectedServerVersion()
	r := &report{NATSError: "no service is running"}
	for _, name := range serviceNames {
		if reports[name] != nil && r.NATSError != "" {
			r = reports[name]
		}
	}
	c.judgeNATS(connected, r)
	c.otherwise("version %s; every write is synced; servers: %d", connected, len(r.Servers))
}

func (c *check) judgeNATS(connected string, r *report) {
	versions := map[string]bool{connected: true}
	for _, server := range r.Servers {
		versions[server.Version] = true
		if !server.SyncAlways {
			c.fail("Set `sync_interval: always` in its jetstream block, and restart it.",
				"the server %s does not sync every write, so a power cut can lose what it acknowledged", server.Name)
		}
		if server.MaxPayload < leastPayload {
			c.warn("Set `max_payload: 8MB`.", "the server %s has a max_payload of %d bytes, too little for the largest clusters", server.Name, server.MaxPayload)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(versions)) {
		if v, err := version.ParseGeneric(text); err != nil || v.LessThan(version.MustParseGeneric(leastNATS)) {
			c.fail("Upgrade NATS.", "NATS %s is older than %s", text, leastNATS)
		}
	}
	for _, stream := range slices.Sorted(maps.Keys(r.Replicas)) {
		if copies := r.Replicas[stream]; copies == 0 {
			c.fail("Restore a backup, or restart any service to have an empty one made.", "the stream %s is missing", stream)
		} else if copies < 3 && len(r.Servers) >= 3 {
			c.warn("Run `nats stream edit "+stream+" --replicas 3`.", "the stream %s is on %d of %d servers", stream, copies, len(r.Servers))
		}
	}
	if r.NATSError != "" {
		c.warn("Start the services, and give NATS the accounts of deploy/nats/accounts.conf; or check by hand for `sync_interval: always`.",
			"whether NATS syncs every write is not known: %s", r.NATSError)
	}
}

func (d *Doctor) rights(reports map[string]*report) {
	c := d.check("rights")
	for _, name := range serviceNames {
		switch r := reports[name]; {
		case r == nil:
		case r.RightsError != "":
			c.fail("Check its kubeconfig, and that it can reach the API server.", "%s cannot ask Kubernetes: %s", name, r.RightsError)
		case len(r.MissingRights) > 0:
			c.fail("Grant these to its account, as the Helm chart does.", "%s may not %s", name, some(r.MissingRights))
		}
	}
	if len(reports) > 0 {
		c.otherwise("each running service has the Kubernetes rights that it needs")
	}
}
