// Command server is the StarRocks stand-in as the process of an FE or a BE
// container. It has one FE, whose journal does not outlast it.
//
//	server fe|be
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/paddock-project/paddock/test/fakestarrocks"
)

const (
	root           = "/opt/starrocks"
	heartbeatEvery = 500 * time.Millisecond
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, os.Args[len(os.Args)-1])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, role string) error {
	text, err := os.ReadFile(filepath.Join(os.Getenv("CONFIGMAP_MOUNT_PATH"), role+".conf"))
	if err != nil {
		return err
	}
	self := fakestarrocks.Process{Host: os.Getenv("POD_FQDN"), Conf: fakestarrocks.ParseConf(string(text))}
	start, httpPort := startBE, "be_http_port"
	if role == "fe" {
		start, httpPort = startFE, "http_port"
	}
	if err := start(ctx, self); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/health", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Addr: ":" + self.Conf[httpPort], Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

func listen(ctx context.Context, port string, serve func(net.Conn)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+port)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return nil
}

func startFE(ctx context.Context, self fakestarrocks.Process) error {
	role := root + "/fe/meta/image/ROLE"
	if _, err := os.Stat(role); err == nil {
		return errors.New("the volume has metadata, and the stand-in cannot replay a journal")
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(role), 0o700), os.WriteFile(role, nil, 0o600)); err != nil {
		return err
	}
	cluster := fakestarrocks.Found(self)
	cluster.Inject(func(f *fakestarrocks.Faults) {
		f.Before = func(statement string) error {
			_, err := fmt.Println(statement)
			return err
		}
	})
	go cluster.Schedule(ctx, self.Host)
	go func() {
		for fakestarrocks.Pause(ctx, heartbeatEvery) == nil {
			for _, be := range cluster.Snapshot().Backends {
				disk, err := heartbeat(ctx, be.Address)
				if err == nil && !be.Alive {
					cluster.Start(fakestarrocks.Process{Host: be.Host, Disk: disk})
				} else if err != nil && be.Alive {
					cluster.Stop(be.Host, be.Decommissioned)
				}
			}
		}
	}()
	return listen(ctx, self.Conf["query_port"], func(conn net.Conn) { cluster.Serve(ctx, self.Host, conn) })
}

// heartbeat returns the id of a BE's disk.
func heartbeat(ctx context.Context, address string) (string, error) {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	disk, err := io.ReadAll(conn)
	if err == nil && len(disk) == 0 {
		err = io.ErrUnexpectedEOF
	}
	return string(disk), err
}

func startBE(ctx context.Context, self fakestarrocks.Process) error {
	const file = root + "/be/storage/disk-id"
	disk, err := os.ReadFile(file)
	if err != nil {
		disk = []byte(rand.Text())
		if err := os.WriteFile(file, disk, 0o600); err != nil {
			return err
		}
	}
	return listen(ctx, self.Conf["heartbeat_service_port"], func(conn net.Conn) {
		_, _ = conn.Write(disk) // the FE notices
		_ = conn.Close()
	})
}
