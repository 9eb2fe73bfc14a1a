package kube

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNameKeepsWhatKubernetesAccepts(t *testing.T) {
	assert.Equal(t, "spark-etl", Name("spark-etl", 63))
	assert.Regexp(t, `^spark-my-etl-[0-9a-f]{10}$`, Name("spark-My_ETL", 63))
}

func TestDifferentTextsGetDifferentValidNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	texts := map[string]string{}
	check := func(text string) string {
		name := Name(text, 20)
		require.Empty(t, validation.IsDNS1123Label(name), "%q became %q", text, name)
		require.LessOrEqual(t, len(name), 20)
		if other, taken := texts[name]; taken {
			require.Equal(t, other, text, "both became %q", name)
		}
		texts[name] = text
		return name
	}
	for range 5000 {
		text := make([]byte, random.IntN(24))
		for i := range text {
			text[i] = "aA0._-"[random.IntN(6)]
		}
		// Someone may choose, as their name, what another name was turned into.
		check(check(string(text)))
	}
}
