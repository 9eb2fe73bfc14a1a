// Package joblog keeps jobs' logs in a JetStream object store, apart from the
// ledger and with limits of its own.
//
// It is Paddock's own package and may change.
package joblog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/paddock-project/paddock/events"
)

const (
	// Bucket is the object store. Its objects are named "<operationId>/<attempt>".
	Bucket = "PADDOCK_LOGS"
	// Stream is the stream behind Bucket.
	Stream = "OBJ_" + Bucket

	chunkPrefix = "$O." + Bucket + ".C."
	callTimeout = 5 * time.Second
	// longLogs is how many logs may hold a tail in memory at once.
	longLogs = 2
)

// Limits bound the store.
type Limits struct {
	// Log is the most that is kept of one log.
	Log int64
	// Store is the most that is kept in all. The oldest logs make way for new ones.
	Store int64
	Age   time.Duration
}

// ErrGone means that the store's age or size limit has removed a log.
var ErrGone = errors.New("the log has left the store, by its age or size limit")

// Store saves logs. It creates the object store, or applies changed limits, on first use.
type Store struct {
	js     jetstream.JetStream
	limits Limits
	tails  chan struct{}

	mu      sync.Mutex
	objects jetstream.ObjectStore
}

// NewStore does no I/O.
func NewStore(js jetstream.JetStream, limits Limits) *Store {
	return &Store{js: js, limits: limits, tails: make(chan struct{}, longLogs)}
}

// Ensure creates the object store now, so that a limit which NATS refuses shows before a log depends on it.
func (s *Store) Ensure(ctx context.Context) error {
	_, err := s.open(ctx)
	return err
}

func (s *Store) open(ctx context.Context) (jetstream.ObjectStore, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects != nil {
		return s.objects, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ledger, err := s.js.Stream(ctx, events.LedgerStream)
	if err == nil {
		// By hand, because CreateObjectStore's stream refuses new logs once it is full.
		_, err = s.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: Stream, Description: "The logs of Paddock's jobs",
			Subjects: []string{chunkPrefix + ">", "$O." + Bucket + ".M.>"},
			MaxAge:   s.limits.Age, MaxBytes: s.limits.Store, Discard: jetstream.DiscardOld,
			Storage: jetstream.FileStorage, Replicas: ledger.CachedInfo().Config.Replicas, AllowRollup: true,
		})
	}
	if err == nil {
		s.objects, err = s.js.ObjectStore(ctx, Bucket)
	}
	if err != nil {
		return nil, fmt.Errorf("open the log store: %w", err)
	}
	return s.objects, nil
}

func objectName(jobID string, attempt int) string { return jobID + "/" + strconv.Itoa(attempt) }

// Save stores an attempt's log. An earlier copy stays unless this one is stored whole.
func (s *Store) Save(ctx context.Context, jobID string, attempt int, log io.Reader) (events.JobLog, error) {
	objects, err := s.open(ctx)
	if err != nil {
		return events.JobLog{}, err
	}
	holdsTail := false
	clipped := newClipper(log, s.limits.Log, func() error {
		select {
		case s.tails <- struct{}{}:
			holdsTail = true
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	info, err := objects.Put(ctx, jetstream.ObjectMeta{Name: objectName(jobID, attempt)}, wholeReads{clipped})
	if holdsTail {
		<-s.tails
	}
	if err != nil {
		return events.JobLog{}, err
	}
	return events.JobLog{Attempt: attempt, State: events.LogSaved, Bytes: int64(info.Size), OmittedBytes: clipped.omitted}, nil
}

// wholeReads fills each buffer, since every read becomes a message and a disk sync.
type wholeReads struct{ io.Reader }

func (r wholeReads) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

// Open reads a saved log. ctx needs a deadline that leaves time for all of it.
func Open(ctx context.Context, js jetstream.JetStream, jobID string, attempt int) (io.ReadCloser, error) {
	objects, err := findWhole(ctx, js, objectName(jobID, attempt))
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, ErrGone
	} else if err != nil {
		return nil, err
	}
	return objects.Get(ctx, objectName(jobID, attempt))
}

// findWhole counts an object's chunks: the limits remove them one by one, and Get would wait for them.
func findWhole(ctx context.Context, js jetstream.JetStream, name string) (jetstream.ObjectStore, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	objects, err := js.ObjectStore(ctx, Bucket)
	if err != nil {
		return nil, err
	}
	object, err := objects.GetInfo(ctx, name)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, err
	}
	chunks := chunkPrefix + object.NUID
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunks))
	if err == nil && info.State.Subjects[chunks] < uint64(object.Chunks) {
		err = ErrGone
	}
	return objects, err
}
