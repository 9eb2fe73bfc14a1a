package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock-project/paddock/events"
)

// JobFinalizer keeps a job's object until job-submitter has recorded it and saved its log.
const JobFinalizer = Prefix + "job"

// JobResources holds the kind of object that runs each engine's jobs.
var JobResources = map[events.Engine]schema.GroupVersionResource{
	events.Spark:     {Group: "sparkoperator.k8s.io", Version: "v1beta2", Resource: "sparkapplications"},
	events.StarRocks: {Group: "batch", Version: "v1", Resource: "jobs"},
}
