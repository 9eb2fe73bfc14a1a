package broker

import (
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"
)

// logger passes the server's log to zap, and keeps a fatal error for Start to return.
type logger struct {
	*zap.SugaredLogger
	fatal atomic.Pointer[string]
}

func newLogger(log *zap.Logger) *logger { return &logger{SugaredLogger: log.Named("nats").Sugar()} }

func (l *logger) Noticef(format string, args ...any) { l.Debugf(format, args...) }

func (l *logger) Tracef(format string, args ...any) { l.Debugf(format, args...) }

func (l *logger) Fatalf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.fatal.CompareAndSwap(nil, &message)
	l.Error(message)
}
