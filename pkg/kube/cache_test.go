package kube

import (
	"context"
	"errors"
	"testing"

	"github.com/go-logr/zapr"
	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

func TestAFailedWatchIsLoggedUnlessAStopCausedIt(t *testing.T) {
	core, logged := observer.New(zap.ErrorLevel)
	ctx, stop := context.WithCancel(klog.NewContext(t.Context(), zapr.NewLogger(zap.New(core))))
	reflector := cache.NewReflector(&cache.ListWatch{}, &corev1.Pod{}, cache.NewStore(cache.MetaNamespaceKeyFunc), 0)

	logWatchError(ctx, reflector, errors.New("forbidden"))
	assert.Len(t, logged.TakeAll(), 1)
	stop()
	logWatchError(ctx, reflector, ctx.Err())
	assert.Empty(t, logged.TakeAll())
}
