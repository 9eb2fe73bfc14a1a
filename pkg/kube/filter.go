package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func filterList[T Object](list runtime.Object, keep func(T) bool) error {
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	return meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool { return !keep(item.(T)) }))
}

// filterWatch is not watch.Filter, whose goroutine stays behind if it is stopped with an event in hand.
func filterWatch[T Object](source watch.Interface, keep func(T) bool) watch.Interface {
	out := make(chan watch.Event)
	filtered := watch.NewProxyWatcher(out)
	go func() {
		defer close(out)
		defer source.Stop()
		for {
			select {
			case <-filtered.StopChan():
				return
			case event, open := <-source.ResultChan():
				if !open {
					return
				}
				if (event.Type == watch.Added || event.Type == watch.Modified) && !keep(event.Object.(T)) {
					event.Type = watch.Deleted
				}
				select {
				case out <- event:
				case <-filtered.StopChan():
				}
			}
		}
	}()
	return filtered
}
