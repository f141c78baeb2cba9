package client

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// UntilSignal returns a context that ends at SIGINT, SIGTERM or SIGHUP. A further
// SIGINT or SIGTERM ends the process at once. A further SIGHUP does not, since
// closing a terminal can send two.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	stopHangups := func() {}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		parent, stopHangups = signal.NotifyContext(parent, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, func() {
		stop()
		stopHangups()
	}
}
