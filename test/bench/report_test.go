package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPercentileIsByNearestRank(t *testing.T) {
	var hundred samples
	for n := time.Duration(100); n > 0; n-- {
		hundred = append(hundred, n)
	}
	assert.EqualValues(t, 50, hundred.percentile(50))
	assert.EqualValues(t, 99, hundred.percentile(99))
	assert.EqualValues(t, 2, samples{3, 1, 2}.percentile(50))
	assert.EqualValues(t, 3, samples{3, 1, 2}.percentile(99))
}
