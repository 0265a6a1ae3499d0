package natsembed

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// logger passes the server's log to slog. It keeps a fatal message for Start
// to return, where the server's own logger would exit the process.
type logger struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *logger) Tracef(string, ...any)           {}
func (l *logger) Debugf(string, ...any)           {}
func (l *logger) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *logger) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }

func (l *logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
