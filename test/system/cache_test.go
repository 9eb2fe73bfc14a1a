package system

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-project/paddock/pkg/kube"
	"github.com/paddock-project/paddock/test/harness"
)

func TestACacheHoldsOnlyWhatItKeeps(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	secrets := e.Kube.CoreV1().Secrets(e.Namespace("cached", nil))
	secret := func(name, keep string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"keep": keep}}}
	}
	for name, keep := range map[string]string{"early": "yes", "late": "no", "never": "no"} {
		_, err := secrets.Create(e.Context(), secret(name, keep), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	cache := kube.NewCache(e.Context(), &corev1.Secret{}, secrets, kube.CacheOptions[*corev1.Secret]{
		Keep: func(s *corev1.Secret) bool { return s.Labels["keep"] == "yes" },
	})
	holdsOnly := func(name string) {
		e.Eventually(func(c *assert.CollectT) {
			require.NoError(c, cache.AwaitFilled(e.Context()))
			require.Len(c, cache.List(), 1)
			assert.Equal(c, name, cache.List()[0].Name)
		})
	}
	holdsOnly("early")

	for name, keep := range map[string]string{"early": "no", "late": "yes"} {
		_, err := secrets.Update(e.Context(), secret(name, keep), metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	holdsOnly("late")
}
