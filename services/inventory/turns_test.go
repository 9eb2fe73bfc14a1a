package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTurnsArePassedOnInOrderEvenIfUnused(t *testing.T) {
	var woken []string
	turns := newTurns(1, func(name string) { woken = append(woken, name) })
	assert.True(t, turns.take("a"))
	for _, name := range []string{"b", "c", "b"} {
		assert.False(t, turns.take(name))
		turns.leave(name)
	}
	assert.Empty(t, woken)

	turns.leave("a")
	assert.False(t, turns.take("d"), "the turn is kept for b")
	turns.leave("b") // cancelled meanwhile
	assert.True(t, turns.take("c"))
	assert.Equal(t, []string{"b", "c"}, woken)
}
