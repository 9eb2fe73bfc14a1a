package events

// SparkConfig holds the defaults for a Spark cluster's jobs.
type SparkConfig struct {
	// Image is pulled on each node before the node counts as ready.
	Image            string            `json:"image,omitempty"`
	SparkVersion     string            `json:"sparkVersion,omitempty"`
	ImagePullSecrets []string          `json:"imagePullSecrets,omitempty"`
	SparkConf        map[string]string `json:"sparkConf,omitempty" input:"verbatim"`
	// Packages are Maven coordinates, resolved on each node before it counts as ready.
	Packages     []string `json:"packages,omitempty"`
	Repositories []string `json:"repositories,omitempty"`
}

// SparkCreate makes a Spark cluster of the named nodes, or of Count idle ones.
type SparkCreate struct {
	ClusterName string       `json:"clusterName"`
	NodeIDs     []string     `json:"nodeIds,omitempty"`
	Count       int          `json:"count,omitempty"`
	SparkConfig *SparkConfig `json:"sparkConfig,omitempty"`
	ClusterOptions
	Deadline
}

// SparkUpdate changes a Spark cluster's sparkConfig and options.
type SparkUpdate struct{ ClusterUpdate }

// SparkScaleOut adds nodes to a Spark cluster.
type SparkScaleOut struct{ ScaleOut }

// SparkScaleIn removes nodes from a Spark cluster.
type SparkScaleIn struct{ ScaleIn }

// SparkRelease ends a Spark cluster.
type SparkRelease struct{ Release }

// Kind implements Request.
func (SparkCreate) Kind() RequestKind { return "spark.create" }

// Kind implements Request.
func (SparkUpdate) Kind() RequestKind { return "spark.update" }

// Kind implements Request.
func (SparkScaleOut) Kind() RequestKind { return "spark.scale-out" }

// Kind implements Request.
func (SparkScaleIn) Kind() RequestKind { return "spark.scale-in" }

// Kind implements Request.
func (SparkRelease) Kind() RequestKind { return "spark.release" }

// Target implements Change.
func (r SparkCreate) Target() string { return r.ClusterName }
