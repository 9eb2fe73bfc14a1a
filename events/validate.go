package events

import (
	"cmp"
	"encoding/json"
	"slices"
)

func (d Deadline) check(c *checker) { c.seconds("timeoutSeconds", d.TimeoutSeconds) }

func (r Cancel) validate(c *checker) {
	c.operationID(r.OperationID)
	r.check(c)
}

func (r NodeAdd) validate(c *checker) {
	c.nodeName("nodeName", r.NodeName)
	c.address("address", r.Address)
	c.objectName("sshSecretRef", r.SSHSecretRef)
	c.that(r.SSHSecretRef == "" || r.Address != "", "address", "is required with sshSecretRef")
	c.that(r.JoinCommandOverride == "" || r.SSHSecretRef != "", "sshSecretRef", "is required with joinCommandOverride, which runs over SSH")
	if r.Capacity != nil {
		c.cpu("capacity.cpu", r.Capacity.CPU)
		c.bytes("capacity.memory", r.Capacity.Memory)
	}
	c.labels("labels", r.Labels)
	r.check(c)
}

func (r NodeUpdate) validate(c *checker) {
	c.nodeName("nodeName", r.NodeName)
	labels := map[string]string{}
	for key, value := range r.Labels {
		labels[key] = *cmp.Or(value, new(""))
	}
	c.labels("labels", labels)
	r.check(c)
}

func (r NodeDelete) validate(c *checker) {
	c.nodeName("nodeName", r.NodeName)
	r.check(c)
}

func (r SparkCreate) validate(c *checker) {
	c.clusterName(r.ClusterName)
	c.nodes("nodeIds", r.NodeIDs, "count", r.Count)
	r.SparkConfig.check(c)
	r.ClusterOptions.check(c)
	r.Deadline.check(c)
}

func (r StarRocksCreate) validate(c *checker) {
	c.clusterName(r.ClusterName)
	c.nodes("feNodeIds", r.FENodeIDs, "feCount", r.FECount)
	c.nodes("beNodeIds", r.BENodeIDs, "beCount", r.BECount)
	if c.failure != nil { // the lists may be long
		return
	}
	total, last := len(r.FENodeIDs)+r.FECount+len(r.BENodeIDs)+r.BECount, "beNodeIds"
	if r.BECount > 0 {
		last = "beCount"
	}
	c.that(total <= MaxNodes, last, "makes %d nodes with the FEs, and the limit is %d a request", total, MaxNodes)
	c.each("beNodeIds", r.BENodeIDs, func(path, name string) {
		c.that(!slices.Contains(r.FENodeIDs, name), path, "%s is also in feNodeIds, and no node serves as both", quote(name))
	})
	r.StarRocksConfig.check(c)
	r.ClusterOptions.check(c)
	r.Deadline.check(c)
}

func (r SparkUpdate) validate(c *checker) { r.checkOn(c, ClusterSettings{}) }

func (r StarRocksUpdate) validate(c *checker) {
	r.checkOn(c, ClusterSettings{StarRocksConfig: &StarRocksConfig{Version: "any"}})
}

// checkOn finds the faults that a patch has whatever cluster it is for, by applying it to the plainest.
func (u ClusterUpdate) checkOn(c *checker, plainest ClusterSettings) {
	c.clusterName(u.ClusterName)
	u.check(c)
	_, failure := u.Apply(plainest)
	c.failure = cmp.Or(c.failure, failure)
}

func (r ScaleOut) validate(c *checker) {
	c.clusterName(r.ClusterName)
	c.nodes("nodeIds", r.NodeIDs, "count", r.Count)
	c.labels("selector", r.Selector)
	r.check(c)
}

func (r ScaleIn) validate(c *checker) {
	c.clusterName(r.ClusterName)
	c.nodes("nodeIds", r.NodeIDs, "count", r.Count)
	r.check(c)
}

func (r Release) validate(c *checker) {
	c.clusterName(r.ClusterName)
	r.check(c)
}

func (o JobOptions) check(c *checker) {
	c.clusterName(o.ClusterName)
	c.labels("labels", o.Labels)
	c.seconds("ttlSeconds", o.TTLSeconds)
	c.seconds("startTimeoutSeconds", o.StartTimeoutSeconds)
	o.Deadline.check(c)
}

func (r SparkJob) validate(c *checker) {
	r.check(c)
	var spec map[string]json.RawMessage
	c.required("sparkApplicationSpec", string(r.SparkApplicationSpec))
	c.that(json.Unmarshal(r.SparkApplicationSpec, &spec) == nil, "sparkApplicationSpec", "must be an object: the spec of a SparkApplication")
}

func (r StarRocksJob) validate(c *checker) {
	r.check(c)
	c.required("jobSpec.sql", r.JobSpec.SQL)
	c.form("jobSpec.database", r.JobSpec.Database, databaseForm, "the name of a database")
}

func (q OperationGet) validate(c *checker) {
	if q.Source == "" && q.ID == "" {
		c.required("operationId", q.OperationID)
		return
	}
	c.that(q.OperationID == "", "operationId", "cannot be given together with source and id; keep one or the other")
	c.required("source", q.Source)
	c.required("id", q.ID)
}

func (q NodeGet) validate(c *checker) { c.nodeName("nodeName", q.NodeName) }

func (q ClusterGet) validate(c *checker) { c.clusterName(q.ClusterName) }

func (q JobGet) validate(c *checker) { c.required("operationId", q.OperationID) }

func (p Paging) validate(c *checker) { c.that(p.Limit >= 0, "limit", "must not be negative") }
