package query

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/ledger"
)

// maxPageBytes keeps a page within NATS's default payload of 1 MiB.
const maxPageBytes = 512 << 10

// place is a record's position in a list. It never changes, so a cursor made
// of it neither skips nor repeats a record, whichever process reads it.
type place struct {
	// Seq is the request's, in lists that go newest first.
	Seq uint64 `json:"s,omitempty"`
	Key string `json:"k"`
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(other.Seq, p.Seq), strings.Compare(p.Key, other.Key))
}

func (p place) cursor() string {
	raw, _ := json.Marshal(p) // a number and a string always encode
	return base64.RawURLEncoding.EncodeToString(raw)
}

func after(places []place, cursor string) ([]place, *events.Error) {
	if cursor == "" {
		return places, nil
	}
	var last place
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(raw, &last) != nil || last.Key == "" {
		return nil, events.FieldErrorf("cursor", "is not one that Paddock gave; pass back the cursor of the page before, or none")
	}
	at, found := slices.BinarySearchFunc(places, last, place.compare)
	if found {
		at++
	}
	return places[at:], nil
}

// page answers a list query. choose returns the public record of a key, or nil to leave it out.
func page[Record any](store view, places []place, paging events.Paging, choose func(key string) *Record) (any, *events.Error) {
	places, failure := after(places, paging.Cursor)
	if failure != nil {
		return nil, failure
	}
	answer := events.Page[json.RawMessage]{Items: []json.RawMessage{}}
	limit, size := min(cmp.Or(paging.Limit, events.DefaultPageSize), events.MaxPageSize), 0
	var last place
	for _, at := range places {
		record := choose(at.Key)
		if record == nil || !store.shows(record) {
			continue
		}
		raw, err := json.Marshal(record)
		if err != nil {
			return nil, events.Errorf(events.Unavailable, "cannot encode %s: %v", at.Key, err)
		}
		if size += len(raw); len(answer.Items) == limit || (size > maxPageBytes && len(answer.Items) > 0) {
			answer.Cursor = last.cursor()
			break
		}
		answer.Items, last = append(answer.Items, raw), at
	}
	return answer, nil
}

func byName(keys []string) []place {
	places := make([]place, len(keys))
	for i, key := range keys {
		places[i].Key = key
	}
	return places
}

// history orders a table newest first. It remembers each record's place,
// because the store keeps ended records undecoded, and there are many.
type history[Record any] struct {
	table *ledger.Table[Record]
	// keys and get cover ended records too.
	keys  func(*ledger.Store) []string
	get   func(ledger.Reader, string) *Record
	place func(*Record) place

	mu    sync.Mutex
	known map[string]uint64
}

func (h *history[Record]) places(store *ledger.Store, onlyActive bool) []place {
	var places []place
	if onlyActive {
		for _, record := range h.table.Live(store) {
			places = append(places, h.place(record))
		}
	} else {
		places = h.all(store)
	}
	slices.SortFunc(places, place.compare)
	return places
}

func (h *history[Record]) all(store *ledger.Store) []place {
	h.mu.Lock()
	defer h.mu.Unlock()
	keys := h.keys(store)
	places, known := make([]place, 0, len(keys)), make(map[string]uint64, len(keys))
	for _, key := range keys {
		seq, ok := h.known[key]
		if !ok {
			record := h.get(store, key)
			if record == nil {
				continue
			}
			seq = h.place(record).Seq
		}
		places, known[key] = append(places, place{seq, key}), seq
	}
	h.known = known
	return places
}

// matches reports whether a filter's field is unset or has the value.
func matches[T comparable](wanted, value T) bool { return wanted == *new(T) || wanted == value }

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if have, ok := labels[key]; !ok || have != value {
			return false
		}
	}
	return true
}
