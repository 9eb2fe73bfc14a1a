package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"go.uber.org/zap"

	"github.com/paddock-project/paddock/events"
	"github.com/paddock-project/paddock/pkg/broker"
)

const (
	diskSamples = 200
	batchLength = 5
)

func (b *bench) timeDisk(ctx context.Context) error {
	return errors.Join(b.timeFsync(), b.timeBatches(ctx))
}

func (b *bench) timeFsync() error {
	file, err := os.Create(filepath.Join(b.dir, "fsync"))
	if err != nil {
		return err
	}
	defer file.Close()
	block := make([]byte, 4096)
	for range diskSamples {
		if _, err := file.Write(block); err != nil {
			return err
		}
		if err := b.fsync.take(file.Sync); err != nil {
			return err
		}
	}
	return nil
}

// timeBatches commits to an empty ledger on a server of its own, set up as Paddock's is.
func (b *bench) timeBatches(ctx context.Context) error {
	server, err := broker.Start(broker.Options{DataDir: filepath.Join(b.dir, "bare-nats"), Listen: "127.0.0.1:0"}, zap.NewNop())
	if err != nil {
		return err
	}
	defer server.Stop()
	js, err := broker.Connect(ctx, server.ServiceURL(), 1, zap.NewNop())
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	for range diskSamples {
		batch := make([]*nats.Msg, batchLength)
		for i := range batch {
			batch[i] = &nats.Msg{Subject: events.OnOperationProgressed.Kind.Subject(""), Data: make([]byte, 1024)}
		}
		if err := b.batch.take(func() error {
			_, err := jetstreamext.PublishMsgBatch(ctx, js, batch, jetstreamext.BatchFlowControl{AckTimeout: patience})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
