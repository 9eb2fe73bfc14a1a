package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Serve runs the control plane and some bare machines until standard input is
// closed. It leaves them for the kernel to stop, when the lab's first process ends.
func (l *Lab) Serve(ctx context.Context, machines int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of it ends the lab
		stop()
	}()
	if err := l.boot(ctx, machines); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (l *Lab) boot(ctx context.Context, machines int) error {
	if err := runAll(ctx, []string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", l.PrivateKey()}); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return errors.Join(l.serveImages(ctx), l.addOwnImages(ctx)) })
	group.Go(func() error { return l.startControlPlane(ctx) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := l.provisionVolumes(ctx); err != nil {
		return err
	}
	for range machines {
		machine, err := l.StartMachine(ctx)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = machine.PowerOff() }) // the lab is ending anyway
		fmt.Printf("A bare machine is at %s.\n", machine.Address)
	}
	return os.WriteFile(filepath.Join(l.dir, "ready"), []byte("ready\n"), 0o600)
}
