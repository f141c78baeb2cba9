package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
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
	// briefPatience is for a broker that seems alone and names this machine, as an old
	// properties file does long after its ZooKeeper has gone.
	briefPatience  = 300 * time.Millisecond
	sessionTimeout = 6 * time.Second

	votersFile   = "klamm.voters"
	votersHeader = "klamm voters 1\n"
)

// Join returns the settings that put a broker into one cluster with those that share its
// zookeeper.connect, or none if it runs alone. dataDir is empty if nothing is kept.
func Join(ctx context.Context, settings *config.Values, dataDir string, logger *zap.Logger) ([]config.Entry, error) {
	wanted, ok := settings.Meeting()
	if !ok {
		return nil, nil
	}
	voters, isKnown, err := recall(dataDir)
	if err == nil && !isKnown {
		ctx, cancel := context.WithTimeout(ctx, longPatience+config.InitialRegistrationTimeout.Get(settings))
		defer cancel()
		if voters, err = meet(ctx, wanted, logger); err != nil {
			return nil, fmt.Errorf("cannot meet other brokers through zookeeper.connect: %w; %s",
				err, config.MeetingRemedy)
		}
		err = remember(dataDir, voters)
	}
	if err != nil || voters == "" {
		return nil, err
	}
	logger.Info("the brokers that met in ZooKeeper are one cluster", zap.String("controllers", voters))
	return settings.AfterMeeting(voters), nil
}

func meet(ctx context.Context, wanted config.Meeting, logger *zap.Logger) (string, error) {
	hosts, chroot, _ := strings.Cut(wanted.Connect, "/")
	servers := strings.Split(strings.ReplaceAll(hosts, " ", ""), ",")
	patience := connectPatience
	if wanted.Least > 1 {
		patience = longPatience
	}
	if host, _, _ := strings.Cut(servers[0], ":"); wanted.Least == 1 && len(servers) == 1 && network.IsLoopback(host) {
		patience = briefPatience
	} else {
		logger.Info("looking for other brokers in ZooKeeper; a single one starts sooner without zookeeper.connect")
	}
	conn, err := connect(ctx, servers, patience)
	if err != nil && wanted.Least == 1 {
		logger.Warn("starting as a single broker, since ZooKeeper cannot say whether there are others", zap.Error(err))
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("%s describes one of several brokers, but %w", wanted.Sign, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	path := "/klamm" + strings.ReplaceAll(strings.TrimSuffix("/"+chroot, "/"), "/", "-") // the chroot may not exist
	voters, err := meeting{wanted, conn, path}.attend(ctx)
	if err != nil || !slices.Contains(strings.Split(voters, ","), wanted.Self) {
		return voters, err
	}
	// The controller's port is not published, so the others must reach this machine itself.
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(wanted.Host, "0"))
	if err != nil {
		return "", fmt.Errorf("the inter-broker listener is advertised at %s, which is not this machine", wanted.Host)
	}
	return voters, socket.Close()
}

func connect(ctx context.Context, servers []string, patience time.Duration) (*zk.Conn, error) {
	conn, events, err := zk.Connect(servers, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper cannot be found: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for conn.State() != zk.StateHasSession {
		select {
		case <-events:
		case <-time.After(pollInterval): // an event may be dropped
		case <-ctx.Done():
			go conn.Close() // it waits up to a second for a server that is not there
			return nil, errors.New("ZooKeeper does not answer")
		}
	}
	return conn, nil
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
