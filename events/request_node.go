package events

// NodeAdd brings a machine into the pool: joined over SSH if SSHSecretRef is
// set, and otherwise adopted from the nodes that Kubernetes already has.
type NodeAdd struct {
	NodeName            string `json:"nodeName"`
	Address             string `json:"address,omitempty"`
	SSHSecretRef        string `json:"sshSecretRef,omitempty"`
	JoinCommandOverride string `json:"joinCommandOverride,omitempty"`
	// Capacity is the least that the node must have.
	Capacity *Capacity         `json:"capacity,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Deadline
}

// NodeUpdate changes a node's labels or its maintenance mark.
type NodeUpdate struct {
	NodeName string `json:"nodeName"`
	// Labels are merged into the node's; null removes one.
	Labels      map[string]*string `json:"labels,omitempty"`
	Maintenance *bool              `json:"maintenance,omitempty"`
	Deadline
}

// NodeDelete takes a node that no cluster holds out of the pool.
type NodeDelete struct {
	NodeName string `json:"nodeName"`
	// RemoveFromKubernetes also deletes an adopted node's Node object.
	RemoveFromKubernetes bool `json:"removeFromKubernetes,omitempty"`
	// Force skips the reset of a machine that cannot be reached.
	Force bool `json:"force,omitempty"`
	Deadline
}

// Capacity is a machine's size, in Kubernetes quantities.
type Capacity struct {
	CPU    string `json:"cpu,omitempty"`
	Memory string `json:"memory,omitempty"`
}

// Kind implements Request.
func (NodeAdd) Kind() RequestKind { return "node.add" }

// Kind implements Request.
func (NodeUpdate) Kind() RequestKind { return "node.update" }

// Kind implements Request.
func (NodeDelete) Kind() RequestKind { return "node.delete" }

// Target implements Change.
func (r NodeAdd) Target() string { return r.NodeName }

// Target implements Change.
func (r NodeUpdate) Target() string { return r.NodeName }

// Target implements Change.
func (r NodeDelete) Target() string { return r.NodeName }
