package ledger

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/pkg/ordered"
)

// Message is a stored message.
type Message struct {
	Subject string
	Header  nats.Header
	Data    []byte
	Seq     uint64
	Time    time.Time
	// Pending is how many matching messages follow it.
	Pending uint64
}

// Tail passes a stream's messages on the subjects to deliver, in order and
// once each, starting after a sequence. It outlasts server restarts and
// leader changes, and returns when ctx ends. If deliver fails, the same
// message is offered again.
//
// The position is the caller's to keep, so there is no durable consumer to
// acknowledge to, or for anyone to delete.
func Tail(ctx context.Context, js jetstream.JetStream, log *zap.Logger, stream string, subjects []string, after uint64, deliver func(Message) error) {
	TailFrom(ctx, js, log, stream, subjects, func() (uint64, error) { return after, nil }, func(m Message) error {
		err := deliver(m)
		if err == nil {
			after = m.Seq
		}
		return err
	})
}

// TailFrom is Tail for a caller that says where to go on from, at the start and after each interruption.
func TailFrom(ctx context.Context, js jetstream.JetStream, log *zap.Logger, stream string, subjects []string, resume func() (uint64, error), deliver func(Message) error) {
	for {
		after, err := resume()
		if err == nil {
			err = tailOnce(ctx, js, stream, subjects, after, deliver)
		}
		if ctx.Err() != nil {
			return
		}
		log.Info("Reading the stream again", zap.String("stream", stream), zap.Error(err))
		pause(ctx, retryPause)
	}
}

const (
	retryPause = 200 * time.Millisecond
	// callTimeout bounds one call to the server, so that a lost reply is soon sent for again.
	callTimeout = 3 * time.Second
)

func tailOnce(ctx context.Context, js jetstream.JetStream, stream string, subjects []string, after uint64, deliver func(Message) error) error {
	ctx, cancel := ordered.UntilReconnect(ctx, js.Conn())
	defer cancel()

	creating, created := context.WithTimeout(ctx, callTimeout)
	consumer, err := js.CreateConsumer(creating, stream, jetstream.ConsumerConfig{
		FilterSubjects:    subjects,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	})
	created()
	if err != nil {
		return err
	}
	messages, err := ordered.Open(ctx, consumer, jetstream.PullMaxMessages(500), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return err
	}
	defer messages.Close()
	for {
		msg, meta, err := messages.Next()
		if err != nil {
			return err
		}
		if meta.Sequence.Stream <= after {
			continue
		}
		err = deliver(Message{msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream, meta.Timestamp, meta.NumPending})
		if err != nil {
			return err
		}
		after = meta.Sequence.Stream
	}
}

func pause(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
