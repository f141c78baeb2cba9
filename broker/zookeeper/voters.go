package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// connectPatience is Kafka's own for ZooKeeper, which often starts along with the brokers.
	connectPatience = 18 * time.Second
	// longPatience is for a broker that cannot start without it.
	longPatience = 45 * time.Second
	// briefPatience is for a broker that seems alone and names this machine or an unknown one, as
	// old settings do long after their ZooKeeper has gone.
	briefPatience = 300 * time.Millisecond

	votersFile = "klamm.voters"
	// metNobody stands for the voters of a broker that seemed one of several, and has found that it is not.
	metNobody    = "none"
	votersHeader = "klamm voters 1\n"
)

// Join returns the settings that put a broker into one cluster with those that share its
// zookeeper.connect, or none if it runs alone. dataDir is empty if nothing is kept.
func Join(
	ctx context.Context, settings *config.Values, at config.ZooKeeperAccess, dataDir string, logger *zap.Logger,
) ([]config.Entry, error) {
	wanted, ok := settings.Meeting()
	if !ok {
		return nil, nil
	}
	voters, isKnown, err := recall(dataDir)
	if err == nil && !isKnown {
		ctx, cancel := context.WithTimeout(ctx, longPatience+config.InitialRegistrationTimeout.Get(settings))
		defer cancel()
		if name := lastingName(dataDir); name != "" && !isThisMachine(ctx, wanted.Host) {
			wanted = wanted.At(name)
		}
		if voters, err = meet(ctx, wanted, at, logger); err != nil {
			return nil, fmt.Errorf("cannot meet other brokers through zookeeper.connect: %w; %s",
				err, config.MeetingRemedy)
		}
		if voters == "" && wanted.Least > 1 {
			voters = metNobody
		}
		err = remember(dataDir, voters)
	}
	if err != nil || voters == "" {
		return nil, err
	}
	if voters == metNobody {
		return settings.WithoutMeeting(), nil
	}
	logger.Info("the brokers that met in ZooKeeper are one cluster", zap.String("controllers", voters))
	return settings.AfterMeeting(voters), nil
}

func meet(ctx context.Context, wanted config.Meeting, at config.ZooKeeperAccess, logger *zap.Logger) (string, error) {
	servers, chroot := splitAddress(at.Address)
	patience := connectPatience
	if wanted.Least > 1 || len(servers) > 1 { // an ensemble has to elect its leader first
		patience = longPatience
	}
	if wanted.Least == 1 && len(servers) == 1 && mayBeGone(ctx, servers[0]) {
		patience = briefPatience
	} else {
		logger.Info("looking for other brokers in ZooKeeper; a single one starts sooner without zookeeper.connect")
	}
	conn, err := connect(ctx, at, patience)
	if err != nil {
		return "", aloneIfItMayBe(wanted, err, logger)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	voters, err := meeting{wanted, conn, meetingPath(chroot), aclOf(at, false)}.attend(ctx)
	if errors.Is(err, zk.ErrInvalidACL) {
		return "", aloneIfItMayBe(wanted, errors.New("zookeeper.set.acl needs a login that ZooKeeper takes"), logger)
	}
	if err != nil || !slices.Contains(strings.Split(voters, ","), wanted.Self) {
		return voters, err
	}
	// The controller's port is not published, so the others must reach this machine itself.
	if !isThisMachine(ctx, wanted.Host) {
		return "", fmt.Errorf("the inter-broker listener is advertised at %s, which is not this machine, "+
			"and the container has no name that lasts; give each broker's service a hostname", wanted.Host)
	}
	return voters, nil
}

// aloneIfItMayBe is the outcome where there can be no meeting.
func aloneIfItMayBe(wanted config.Meeting, cause error, logger *zap.Logger) error {
	if wanted.Least > 1 {
		return fmt.Errorf("%s describes one of several brokers, but %w", wanted.Sign, cause)
	}
	logger.Warn("starting as a single broker, since ZooKeeper cannot say whether there are others", zap.Error(cause))
	return nil
}

func mayBeGone(ctx context.Context, server string) bool {
	host, _, _ := strings.Cut(server, ":")
	if network.IsLoopback(host) {
		return true
	}
	_, err := net.DefaultResolver.LookupHost(ctx, host)
	return err != nil
}

// recall returns the outcome of an earlier meeting. A broker that has data and no voters ran alone.
func recall(dataDir string) (voters string, isKnown bool, err error) {
	if dataDir == "" {
		return "", false, nil
	}
	path := filepath.Join(dataDir, votersFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err := os.Stat(filepath.Join(dataDir, "meta.properties"))
		return "", err == nil, nil
	}
	voters, isReadable := strings.CutPrefix(string(text), votersHeader)
	if err == nil && (!isReadable || !strings.HasSuffix(voters, "\n")) {
		err = fmt.Errorf("%s is damaged or from a newer release; copy it from another broker of the cluster", path)
	}
	return strings.TrimSpace(voters), true, err
}

func remember(dataDir, voters string) error {
	if dataDir == "" || voters == "" {
		return nil
	}
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return err
	}
	return vfs.WriteAtomic(vfs.OS(), filepath.Join(dataDir, votersFile), []byte(votersHeader+voters+"\n"))
}
