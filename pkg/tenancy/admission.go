package tenancy

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/pkg/service"
)

//go:embed admission.yaml
var admissionYAML string

// AdmissionPolicies returns the cluster-wide policies and their bindings.
func AdmissionPolicies() []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(admissionYAML, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			panic("tenancy: the embedded admission policies are malformed: " + err.Error())
		}
		objects = append(objects, object)
	}
	return objects
}

const (
	// rightsRecheck is how often to ask again for a right that was refused.
	rightsRecheck = time.Minute
	// repairDelay paces two versions of Paddock that disagree, during an upgrade.
	repairDelay = 250 * time.Millisecond
)

// admission keeps the policies installed. It goes by their names and specs
// alone, so that those which a chart installed are recognised, and not written.
type admission struct {
	policies []policy
	// tried is closed after the first attempt.
	tried chan struct{}
	fault atomic.Pointer[error]
}

type policy struct {
	want   *unstructured.Unstructured
	client dynamic.ResourceInterface
	cache  *kube.Cache[*unstructured.Unstructured]
}

func keepAdmission(term *service.Term) *admission {
	const key = "policies"
	a := &admission{tried: make(chan struct{})}
	queue := term.NewQueue()
	for _, want := range AdmissionPolicies() {
		resource, _ := meta.UnsafeGuessKindToResource(want.GroupVersionKind())
		client := term.Kube.Dynamic.Resource(resource)
		a.policies = append(a.policies, policy{want, client, kube.NewCache(term.Context, &unstructured.Unstructured{}, client, kube.CacheOptions[*unstructured.Unstructured]{
			FieldSelector: "metadata.name=" + want.GetName(),
			Changed:       func(*unstructured.Unstructured) { queue.WakeAt(key, time.Now().Add(repairDelay)) },
		})})
	}
	tried := sync.OnceFunc(func() { close(a.tried) })
	term.Reconcile(queue, service.Reconciler{Name: "admission", Run: func(ctx context.Context, _ string) error {
		err := a.install(ctx)
		before := a.fault.Swap(&err)
		if !errors.Is(err, kube.ErrNotFilled) {
			tried()
		}
		if !outOfReach(err) {
			return err
		}
		if before == nil || !outOfReach(*before) {
			term.Log.Warn("Cannot install the admission policies", zap.Error(err))
		}
		return service.WaitingFor(rightsRecheck, "%v", err)
	}})
	queue.Wake(key)
	return a
}

// outOfReach means that Paddock lacks the right, or that Kubernetes is older than 1.30.
func outOfReach(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
}

func (a *admission) install(ctx context.Context) error {
	for _, p := range a.policies {
		if err := p.install(ctx); err != nil {
			return fmt.Errorf("%s %s: %w", p.want.GetKind(), p.want.GetName(), err)
		}
	}
	return nil
}

func (p policy) install(ctx context.Context) error {
	err := p.cache.AwaitFilled(ctx)
	if err != nil {
		return err
	}
	switch live := p.cache.Get("", p.want.GetName()); {
	case live == nil:
		// The other engine's service may have got there first.
		if _, err = p.client.Create(ctx, p.want, metav1.CreateOptions{FieldManager: kube.FieldManager}); apierrors.IsAlreadyExists(err) {
			return nil
		}
	case !reflect.DeepEqual(live.Object["spec"], p.want.Object["spec"]):
		live = live.DeepCopy()
		live.Object["spec"] = p.want.Object["spec"]
		_, err = p.client.Update(ctx, live, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	return err
}

func (a *admission) warnings(ctx context.Context) []string {
	select {
	case <-a.tried:
	case <-ctx.Done():
		return nil
	}
	if err := *a.fault.Load(); outOfReach(err) {
		return []string{fmt.Sprintf("Paddock could not confirm or install its admission policies, without which job code can start pods outside its cluster: %v", err)}
	}
	return nil
}
