// Package rights lists what each service needs to be allowed in Kubernetes.
//
// It is Paddock's own package and may change.
package rights

import (
	"context"
	_ "embed"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

//go:embed rights.yaml
var rulesYAML []byte

type rule struct {
	Services    []string `json:"services"`
	Namespace   string   `json:"namespace"`
	Group       string   `json:"group"`
	Resources   []string `json:"resources"`
	Names       []string `json:"names"`
	Verbs       []string `json:"verbs"`
	OutsideOnly bool     `json:"outsideOnly"`
}

// Right is one verb on one resource.
type Right = authorizationv1.ResourceAttributes

// Needed returns a service's rights. inPod says that it runs in the Kubernetes cluster that it manages.
func Needed(service, systemNamespace string, inPod bool) []Right {
	var rules []rule
	if err := yaml.UnmarshalStrict(rulesYAML, &rules); err != nil {
		panic("rights: the embedded rules are malformed: " + err.Error())
	}
	var needed []Right
	for _, r := range rules {
		if !slices.Contains(r.Services, service) || r.OutsideOnly && inPod {
			continue
		}
		if r.Namespace == "system" {
			r.Namespace = systemNamespace
		}
		if r.Names == nil {
			r.Names = []string{""}
		}
		for _, path := range r.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, name := range r.Names {
				for _, verb := range r.Verbs {
					right := Right{Namespace: r.Namespace, Verb: verb, Group: r.Group, Resource: resource, Subresource: subresource, Name: name}
					if !slices.Contains(needed, right) {
						needed = append(needed, right)
					}
				}
			}
		}
	}
	return needed
}

// Missing asks Kubernetes which of a service's rights the client lacks, and describes them.
func Missing(ctx context.Context, client kubernetes.Interface, service, systemNamespace string) ([]string, error) {
	needed := Needed(service, systemNamespace, os.Getenv("KUBERNETES_SERVICE_HOST") != "")
	missing := make([]string, len(needed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, right := range needed {
		group.Go(func() error {
			review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
			}, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				missing[i] = describe(right)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(missing, func(text string) bool { return text == "" }), err
}

func describe(r Right) string {
	text := r.Verb + " " + r.Resource
	for _, part := range [][2]string{{".", r.Group}, {"/", r.Subresource}, {" ", r.Name}, {" in ", r.Namespace}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}
