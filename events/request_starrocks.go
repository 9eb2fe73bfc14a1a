package events

// StarRocksConfig describes a StarRocks cluster's FEs and BEs.
type StarRocksConfig struct {
	Version          string   `json:"version"`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	// RootPasswordSecretRef names a Secret. Without it a password is generated.
	RootPasswordSecretRef string           `json:"rootPasswordSecretRef,omitempty"`
	FE                    *ComponentConfig `json:"fe,omitempty"`
	BE                    *ComponentConfig `json:"be,omitempty"`
}

// ComponentConfig describes the FEs or the BEs.
type ComponentConfig struct {
	Image            string     `json:"image,omitempty"`
	Resources        *Resources `json:"resources,omitempty"`
	StorageSize      string     `json:"storageSize,omitempty"`
	StorageClassName string     `json:"storageClassName,omitempty"`
	// Config is merged into fe.conf or be.conf.
	Config map[string]string `json:"config,omitempty" input:"verbatim"`
	Mounts []Mount           `json:"mounts,omitempty"`
}

// Resources are a container's requests and limits, in Kubernetes quantities.
type Resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
}

// Mount puts one of the cluster's Secrets or ConfigMaps into a container.
type Mount struct {
	Secret    string `json:"secret,omitempty"`
	ConfigMap string `json:"configMap,omitempty"`
	MountPath string `json:"mountPath"`
	SubPath   string `json:"subPath,omitempty"`
}

// StarRocksCreate makes a StarRocks cluster.
type StarRocksCreate struct {
	ClusterName     string           `json:"clusterName"`
	FENodeIDs       []string         `json:"feNodeIds,omitempty"`
	FECount         int              `json:"feCount,omitempty"`
	BENodeIDs       []string         `json:"beNodeIds,omitempty"`
	BECount         int              `json:"beCount,omitempty"`
	StarRocksConfig *StarRocksConfig `json:"starRocksConfig"`
	ClusterOptions
	Deadline
}

// StarRocksUpdate changes a StarRocks cluster's starRocksConfig and options.
type StarRocksUpdate struct{ ClusterUpdate }

// StarRocksScaleOut adds BEs or FEs.
type StarRocksScaleOut struct {
	ScaleOut
	// Role defaults to BE.
	Role Role `json:"role,omitempty" enum:"be,fe"`
}

// StarRocksScaleIn decommissions and removes BEs or FEs.
type StarRocksScaleIn struct {
	ScaleIn
	// Role defaults to BE.
	Role Role `json:"role,omitempty" enum:"be,fe"`
}

// StarRocksRelease ends a StarRocks cluster.
type StarRocksRelease struct {
	Release
	// RetainData keeps the volume claims and their namespace.
	RetainData bool `json:"retainData,omitempty"`
}

// Kind implements Request.
func (StarRocksCreate) Kind() RequestKind { return "starrocks.create" }

// Kind implements Request.
func (StarRocksUpdate) Kind() RequestKind { return "starrocks.update" }

// Kind implements Request.
func (StarRocksScaleOut) Kind() RequestKind { return "starrocks.scale-out" }

// Kind implements Request.
func (StarRocksScaleIn) Kind() RequestKind { return "starrocks.scale-in" }

// Kind implements Request.
func (StarRocksRelease) Kind() RequestKind { return "starrocks.release" }

// Target implements Change.
func (r StarRocksCreate) Target() string { return r.ClusterName }
