package broker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"
)

// logger passes the server's log to zap, and keeps a fatal error for Start to return.
type logger struct {
	*zap.SugaredLogger
	fatal atomic.Pointer[string]
	// diskFull passes on the first such error: the server has no other way to tell of it.
	diskFull chan error
}

func newLogger(log *zap.Logger) *logger {
	return &logger{SugaredLogger: log.Named("nats").Sugar(), diskFull: make(chan error, 1)}
}

func (l *logger) Noticef(format string, args ...any) { l.Debugf(format, args...) }

func (l *logger) Tracef(format string, args ...any) { l.Debugf(format, args...) }

func (l *logger) Fatalf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.fatal.CompareAndSwap(nil, &message)
	l.Error(message)
}

func (l *logger) Errorf(format string, args ...any) {
	l.SugaredLogger.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, syscall.ENOSPC) {
			select {
			case l.diskFull <- err:
			default:
			}
		}
	}
}
