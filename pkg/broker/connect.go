package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

// Connect opens a service's connection, and creates the streams if need be. It
// waits for a server that is not up yet, and reconnects for ever.
func Connect(ctx context.Context, url string, replicas int, log *zap.Logger, extra ...nats.Option) (jetstream.JetStream, error) {
	options := append([]nats.Option{
		nats.Name("paddock"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3), nats.IgnoreAuthErrorAbort(),
		// Commits are sent again by their writer; buffered copies would only be refused.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", zap.Error(err)) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("Disconnected from NATS", zap.Error(err))
			}
		}),
	}, extra...)
	// Waiting would not mend a file that cannot be read.
	for _, option := range extra {
		if err := option(new(nats.GetDefaultOptions())); err != nil {
			return nil, err
		}
	}
	for tries := 0; ; tries++ {
		js, err := connectOnce(ctx, url, replicas, options)
		if err == nil {
			return js, nil
		}
		if errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrPermissionViolation) {
			return nil, fmt.Errorf("NATS needs the credentials of a service: give --nats-user and its password, or the URL that an embedded server leaves in DATA_DIR/service.url: %w", err)
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return nil, fmt.Errorf("NATS' certificate is not trusted: check --nats-ca and the host in the URL: %w", err)
		}
		if tries%20 == 0 {
			log.Warn("Waiting for NATS", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func connectOnce(ctx context.Context, url string, replicas int, options []nats.Option) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	js, err := jetstream.New(conn)
	if err == nil {
		err = EnsureStreams(ctx, js, replicas)
	}
	if err != nil {
		err = errors.Join(err, conn.LastError())
		conn.Close()
		return nil, err
	}
	return js, nil
}
