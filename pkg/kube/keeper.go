package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/paddock-project/paddock/events"
)

const (
	// FieldManager owns the fields that Paddock applies.
	FieldManager = "paddock"
	// appliedAnnotation is the digest of what was applied. It shows when a field is no longer wanted.
	appliedAnnotation = Prefix + "applied"
)

// Keeper keeps objects as Paddock wants them. It writes one only when it
// differs, and watches every kind it has been given, to say when one changes.
type Keeper struct {
	ctx     context.Context //nolint:containedctx // the caches, started on first use, last as long
	client  *Client
	changed func(clusterUID string)

	mu     sync.Mutex
	caches map[schema.GroupVersionResource]*Cache[*unstructured.Unstructured]
	// written is the last result of applying each object, until the cache has caught up with it.
	written map[objectKey]*unstructured.Unstructured
}

type objectKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

// NewKeeper returns a Keeper that works until ctx ends. changed is given the
// cluster uid of each object that is added, edited or deleted, and must not block.
func NewKeeper(ctx context.Context, client *Client, changed func(clusterUID string)) *Keeper {
	return &Keeper{
		ctx: ctx, client: client, changed: changed,
		caches:  map[schema.GroupVersionResource]*Cache[*unstructured.Unstructured]{},
		written: map[objectKey]*unstructured.Unstructured{},
	}
}

func (k *Keeper) cache(ctx context.Context, resource schema.GroupVersionResource) (*Cache[*unstructured.Unstructured], error) {
	k.mu.Lock()
	c := k.caches[resource]
	if c == nil {
		c = NewCache(k.ctx, &unstructured.Unstructured{}, k.client.Dynamic.Resource(resource), CacheOptions[*unstructured.Unstructured]{
			LabelSelector: Managed,
			Index:         func(u *unstructured.Unstructured) []string { return []string{u.GetLabels()[ClusterUIDLabel]} },
			Changed: func(u *unstructured.Unstructured) {
				k.mu.Lock()
				delete(k.written, objectKey{resource, u.GetNamespace(), u.GetName()})
				k.mu.Unlock()
				k.changed(u.GetLabels()[ClusterUIDLabel])
			},
		})
		k.caches[resource] = c
	}
	k.mu.Unlock()
	return c, c.AwaitFilled(ctx)
}

// Apply makes a built-in kind of object match want, which carries [Labels],
// and returns it as it stands. Fields that want does not set are left alone. An
// object of that name which is not Paddock's is a failure, and is not touched.
func (k *Keeper) Apply(ctx context.Context, want Object) (*unstructured.Unstructured, error) {
	desired, err := manifest(want)
	if err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(desired.GroupVersionKind())
	cache, err := k.cache(ctx, resource)
	if err != nil {
		return nil, err
	}
	key := objectKey{resource, want.GetNamespace(), want.GetName()}
	cached := cache.Get(key.namespace, key.name)
	k.mu.Lock()
	live := k.written[key]
	k.mu.Unlock()
	if live == nil {
		live = cached
	}
	if live != nil && live.GetDeletionTimestamp() == nil && contains(live.Object, desired.Object) {
		return live, nil
	}
	applied, err := k.write(ctx, key, desired, live)
	if apierrors.IsConflict(err) {
		if live, err = k.client.Dynamic.Resource(resource).Namespace(key.namespace).Get(ctx, key.name, metav1.GetOptions{}); err == nil {
			applied, err = k.write(ctx, key, desired, live)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.written, key)
	if err != nil {
		return nil, fmt.Errorf("apply %s %s: %w", desired.GetKind(), key.name, err)
	}
	// If the cache has moved meanwhile, no later change is sure to come and clear the entry.
	if cache.Get(key.namespace, key.name) == cached && (cached == nil || cached.GetResourceVersion() != applied.GetResourceVersion()) {
		k.written[key] = applied
	}
	return applied, nil
}

func (k *Keeper) write(ctx context.Context, key objectKey, desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	desired = desired.DeepCopy()
	// No object has this version, so the apply can create but not take over.
	desired.SetResourceVersion("1")
	if live != nil {
		if err := mayChange(live, desired); err != nil {
			return nil, err
		}
		desired.SetResourceVersion(live.GetResourceVersion())
	}
	body, err := json.Marshal(desired)
	if err != nil {
		return nil, err
	}
	return k.client.Dynamic.Resource(key.resource).Namespace(key.namespace).
		Patch(ctx, key.name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: FieldManager, Force: new(true)})
}

func mayChange(live, desired *unstructured.Unstructured) error {
	name := live.GetKind() + " " + live.GetName()
	owner, labelled := live.GetLabels()[ClusterUIDLabel]
	_, applied := live.GetAnnotations()[appliedAnnotation]
	switch {
	case live.GetDeletionTimestamp() != nil:
		return fmt.Errorf("the old %s is still being deleted", name)
	case labelled && owner != desired.GetLabels()[ClusterUIDLabel]:
		return fmt.Errorf("the %s of an earlier cluster has not been cleaned up yet", name)
	case !labelled && !applied && live.GetLabels()[ManagedByLabel] != ManagedBy:
		return events.Errorf(events.ProvisioningFailed, "the %s in %q is not Paddock's; rename it, or choose another namespace", name, live.GetNamespace())
	}
	return nil
}

// Owned returns a cluster's objects of one resource, from the cache. They must not be changed.
func (k *Keeper) Owned(ctx context.Context, resource schema.GroupVersionResource, clusterUID string) ([]*unstructured.Unstructured, error) {
	cache, err := k.cache(ctx, resource)
	if err != nil {
		return nil, err
	}
	return cache.Find(clusterUID), nil
}

// Prune deletes a cluster's objects of one resource for which unwanted holds.
func (k *Keeper) Prune(ctx context.Context, resource schema.GroupVersionResource, clusterUID string, unwanted func(metav1.Object) bool) error {
	owned, err := k.Owned(ctx, resource, clusterUID)
	for _, object := range owned {
		if err == nil && object.GetDeletionTimestamp() == nil && unwanted(object) {
			_, err = k.client.DeleteOwned(ctx, resource, object.GetNamespace(), object.GetName(), func(live metav1.Object) bool {
				return OwnedBy(live, clusterUID) && unwanted(live)
			})
		}
	}
	return err
}

// manifest is an object as it is applied: with its kind and digest, and without its status.
func manifest(object Object) (*unstructured.Unstructured, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(kinds[0])
	raw, err := json.Marshal(u)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(raw)
	return u, unstructured.SetNestedField(fields, hex.EncodeToString(sum[:6]), "metadata", "annotations", appliedAnnotation)
}

// contains reports whether live has every field of want. The API server adds
// defaults and drops empty values, so equality would never hold.
func contains(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range want {
			if !contains(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, want, contains)
	default:
		return live == want || live == nil && (want == "" || want == int64(0))
	}
}
