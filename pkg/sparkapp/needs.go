package sparkapp

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Needs is what an application's pods request from the scheduler, with
// Spark's memory overhead, sidecars and GPUs.
type Needs struct {
	Driver corev1.ResourceList
	// Executor is for one executor.
	Executor corev1.ResourceList
	// Executors is how many the application asks for when it starts, and at
	// least 1. Spark makes progress as soon as it has one.
	Executors int
}

const (
	mebibyte        = 1 << 20
	leastOverhead   = 384 * mebibyte
	jvmOverhead     = 0.1
	nonJVMOverhead  = 0.4
	defaultMemory   = "1g"
	largestQuantity = 1 << 50
)

// sizer works sizes out as Spark does. A field beats the setting that it stands for.
type sizer struct {
	*checker
	spec *Spec
	// at starts the path of a setting.
	at string
}

// given is a value, and the path of the field that it came from.
type given struct{ field, value string }

func (c *checker) needs(s *Spec) Needs { return sizer{c, s, specField + "."}.needs() }

func (z sizer) needs() Needs {
	roles := z.spec.roles()
	return Needs{Driver: z.pod(roles[0]), Executor: z.pod(roles[1]), Executors: z.executors()}
}

func (z sizer) conf(key string) given {
	return given{z.at + "sparkConf." + key, z.spec.SparkConf[key]}
}

func first(options ...given) given {
	for _, option := range options {
		if option.value != "" {
			return option
		}
	}
	return given{}
}

func number(field string, n *int32) given {
	if n == nil {
		return given{}
	}
	return given{field, strconv.Itoa(int(*n))}
}

func (z sizer) pod(r role) corev1.ResourceList {
	at, conf := r.field()+".", "spark."+r.name+"."
	cpu := z.cpu(first(number(at+"cores", r.Cores), z.conf(conf+"cores"), given{value: "1"}))
	if request := first(given{at + "coreRequest", r.CoreRequest}, z.conf("spark.kubernetes."+r.name+".request.cores")); request.value != "" {
		cpu = z.cpu(request)
	}
	if limit := first(given{at + "coreLimit", r.CoreLimit}, z.conf("spark.kubernetes."+r.name+".limit.cores")); limit.value != "" {
		z.refuseIf(cpu.Cmp(z.cpu(limit)) > 0, limit.field, "%s is less than the %s that the pod requests; raise it, or lower coreRequest", limit.value, cpu.String())
	}
	needs := corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: *resource.NewQuantity(z.memory(r), resource.BinarySI)}
	add := func(name corev1.ResourceName, amount resource.Quantity) {
		sum := needs[name]
		sum.Add(amount)
		needs[name] = sum
	}
	if r.Template == nil {
		return needs
	}
	for _, container := range r.Template.Spec.Containers {
		// A limit stands for a missing request. Spark sets its own container's CPU and memory.
		for name, amount := range merged(container.Resources.Limits, container.Resources.Requests) {
			if container.Name != r.container() || (name != corev1.ResourceCPU && name != corev1.ResourceMemory) {
				add(name, amount)
			}
		}
	}
	return needs
}

func (z sizer) memory(r role) int64 {
	at, conf := r.field()+".", "spark."+r.name+"."
	heap := z.bytes(first(given{at + "memory", r.Memory}, z.conf(conf+"memory"), given{value: defaultMemory}), mebibyte)
	total := heap + z.bytes(first(given{at + "memoryOverhead", r.MemoryOverhead}, z.conf(conf+"memoryOverhead")), mebibyte)
	if total == heap {
		factor := jvmOverhead
		if z.spec.Type == "Python" || z.spec.Type == "R" {
			factor = nonJVMOverhead
		}
		own := given{specField + ".memoryOverheadFactor", z.spec.MemoryOverheadFactor}
		if set := first(z.conf(conf+"memoryOverheadFactor"), own, z.conf("spark.kubernetes.memoryOverheadFactor")); set.value != "" {
			var err error
			factor, err = strconv.ParseFloat(strings.TrimSpace(set.value), 64)
			z.refuseIf(err != nil || !(factor >= 0 && factor <= 100), set.field, "%q is not a factor, such as 0.1", set.value)
		}
		least := cmp.Or(z.bytes(z.conf(conf+"minMemoryOverhead"), mebibyte), leastOverhead)
		total += max(int64(factor*float64(heap/mebibyte))*mebibyte, least)
	}
	if r.name == executorRole && z.spec.Type == "Python" {
		total += z.bytes(z.conf("spark.executor.pyspark.memory"), mebibyte)
	}
	if r.name == executorRole && z.enabled("spark.memory.offHeap.enabled") {
		total += z.bytes(z.conf("spark.memory.offHeap.size"), 1)
	}
	return total
}

func (z sizer) enabled(key string) bool {
	return strings.EqualFold(strings.TrimSpace(z.spec.SparkConf[key]), "true")
}

func (z sizer) executors() int {
	count := z.count(first(number(specField+".executor.instances", z.spec.Executor.Instances), z.conf("spark.executor.instances")))
	var dynamic DynamicAllocation
	if z.spec.DynamicAllocation != nil && z.spec.DynamicAllocation.Enabled {
		dynamic = *z.spec.DynamicAllocation
	}
	if dynamic.Enabled || z.enabled(dynamicKey) {
		const at = specField + ".dynamicAllocation."
		count = max(count,
			z.count(first(number(at+"minExecutors", dynamic.MinExecutors), z.conf("spark.dynamicAllocation.minExecutors"))),
			z.count(first(number(at+"initialExecutors", dynamic.InitialExecutors), z.conf("spark.dynamicAllocation.initialExecutors"))))
	}
	return max(count, 1)
}

func (z sizer) count(g given) int {
	n, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(g.value), "0"), 10, 31)
	z.refuseIf(err != nil, g.field, "%q is not a number of executors", g.value)
	return int(n)
}

// plainCPU keeps out the huge exponents that a quantity would take very long to expand.
var plainCPU = regexp.MustCompile(`^(\d{1,9}(\.\d{0,9})?|\.\d{1,9})m?$`)

func (z sizer) cpu(g given) resource.Quantity {
	var amount resource.Quantity
	if text := strings.TrimSpace(g.value); plainCPU.MatchString(text) {
		amount = resource.MustParse(text)
	}
	z.refuseIf(amount.Sign() <= 0, g.field, "%q is not an amount of CPU, such as 2 or 500m", g.value)
	return amount
}

var javaSize = regexp.MustCompile(`^(\d+)(b|[kmgtp]b?)?$`)

// bytes reads a size as the JVM writes it. unit is for a bare number.
func (z sizer) bytes(g given, unit int64) int64 {
	if g.value == "" {
		return 0
	}
	if match := javaSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(g.value))); match != nil {
		if match[2] != "" {
			unit = 1 << (10 * strings.IndexByte("bkmgtp", match[2][0]))
		}
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil && n <= largestQuantity/unit {
			return n * unit
		}
	}
	z.refuseIf(true, g.field, "%q is not a size as Spark writes it, such as 512m or 4g", g.value)
	return 0
}
