package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

// Store is a process's copy of the records. It moves from one whole commit to
// the next, so it never shows half of one.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	log    *zap.Logger
	packer packer

	mu       sync.RWMutex
	records  map[string]map[string]*entry    // by kind, then key
	index    map[indexTerm]map[string]*entry // by term, then key
	watchers map[string][]*watcher           // by kind
	// position is the sequence up to which every commit has been applied.
	position uint64
	advanced chan struct{}
}

type indexTerm struct{ kind, term string }

type watcher struct{ changed func(before, after *entry) }

type write struct {
	id recordID
	*entry
}

func newStore() *Store {
	return &Store{
		packer:   packer{samples: map[string]sample{}},
		records:  map[string]map[string]*entry{},
		index:    map[indexTerm]map[string]*entry{},
		watchers: map[string][]*watcher{},
		advanced: make(chan struct{}),
	}
}

func (s *Store) entry(id recordID) *entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.records[id.kind][id.key]
}

func (s *Store) live(kind, term string) map[string]*entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	indexed := s.index[indexTerm{kind, term}]
	found := make(map[string]*entry, len(indexed))
	for key, e := range indexed {
		found[key] = e
	}
	return found
}

func (s *Store) keys(kind string) []string {
	s.mu.RLock()
	keys := make([]string, 0, len(s.records[kind]))
	for key, e := range s.records[kind] {
		if e.exists() {
			keys = append(keys, key)
		}
	}
	s.mu.RUnlock()
	slices.Sort(keys)
	return keys
}

func (s *Store) watch(ctx context.Context, kind string, changed func(before, after *entry)) {
	w := &watcher{changed}
	s.mu.Lock()
	s.watchers[kind] = append(s.watchers[kind], w)
	s.mu.Unlock()
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers[kind] = slices.DeleteFunc(slices.Clone(s.watchers[kind]), func(other *watcher) bool { return other == w })
	})
}

// apply takes in whole commits. A writer applies its own at once, ahead of
// the follower, so a version that is not newer is skipped.
func (s *Store) apply(writes []write, position uint64) {
	var notices []func()
	s.mu.Lock()
	for _, w := range writes {
		before := s.records[w.id.kind][w.id.key]
		if before != nil && before.seq >= w.seq {
			continue
		}
		s.replace(w, before)
		for _, watcher := range s.watchers[w.id.kind] {
			notices = append(notices, func() { watcher.changed(before, w.entry) })
		}
	}
	if position > s.position {
		s.position = position
		close(s.advanced)
		s.advanced = make(chan struct{})
	}
	s.mu.Unlock()
	for _, notify := range notices {
		notify()
	}
}

func (s *Store) replace(w write, before *entry) {
	if before != nil {
		for _, term := range before.terms {
			at := indexTerm{w.id.kind, term}
			if delete(s.index[at], w.id.key); len(s.index[at]) == 0 {
				delete(s.index, at)
			}
		}
	}
	for _, term := range w.terms {
		setNested(s.index, indexTerm{w.id.kind, term}, w.id.key, w.entry)
	}
	setNested(s.records, w.id.kind, w.id.key, w.entry)
}

func setNested[K comparable](outer map[K]map[string]*entry, at K, key string, e *entry) {
	if outer[at] == nil {
		outer[at] = map[string]*entry{}
	}
	outer[at][key] = e
}

// forgetExpired drops what the server has expired, and tombstones that the
// follower has passed.
func (s *Store) forgetExpired(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, records := range s.records {
		for key, e := range records {
			expired := !e.expires.IsZero() && now.After(e.expires)
			if expired || (!e.exists() && e.seq <= s.position) {
				delete(records, key)
			}
		}
	}
}

// Reach waits until the store holds every commit up to a stream sequence.
func (s *Store) Reach(ctx context.Context, seq uint64) error {
	for {
		s.mu.RLock()
		position, advanced := s.position, s.advanced
		s.mu.RUnlock()
		if position >= seq {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
