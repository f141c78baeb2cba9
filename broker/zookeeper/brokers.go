package zookeeper

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm-io/klamm/broker/config"
)

// brokersSuffix makes the path whose children are the addresses that FindBrokers returns.
const brokersSuffix = "-brokers"

// meetingPath is outside the chroot, which may not exist.
func meetingPath(chroot string) string { return "/klamm" + strings.ReplaceAll(chroot, "/", "-") }

// FindBrokers waits for the first broker that comes to a ZooKeeper, for a script that knows only
// that. It returns their plaintext addresses, of which there may be none.
func FindBrokers(ctx context.Context, at config.ZooKeeperAccess) (brokers []string, err error) {
	err = visit(ctx, at, longPatience, func(conn *zk.Conn, chroot string) error {
		brokers, err = awaitBrokers(ctx, conn, meetingPath(chroot))
		return err
	})
	return brokers, err
}

// A broker posts its address before it joins the meeting.
func awaitBrokers(ctx context.Context, b board, path string) ([]string, error) {
	for {
		if _, _, err := b.Get(path); err == nil {
			brokers, _, err := b.Children(path + brokersSuffix)
			if errors.Is(err, zk.ErrNoNode) {
				err = nil
			}
			return brokers, err
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("no broker has come to this ZooKeeper")
		case <-time.After(pollInterval):
		}
	}
}
