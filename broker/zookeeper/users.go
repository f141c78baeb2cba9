package zookeeper

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/scram"
)

// In ZooKeeper's days, kafka-configs --zookeeper wrote a SCRAM user to /config/users/NAME, often
// before any broker ran. This file reads and writes that form.

const (
	usersPath = "/config/users"
	// lookupPatience bounds a login's wait for ZooKeeper.
	lookupPatience = 3 * time.Second
	// usersMaxAge keeps a flood of unknown names from becoming a flood of connections to ZooKeeper.
	usersMaxAge = time.Second
)

var mechanismNames = map[scram.Mechanism]string{scram.SHA256: "SCRAM-SHA-256", scram.SHA512: "SCRAM-SHA-512"}

// userNode has the credentials by the name of their mechanism, beside any quotas.
type userNode struct {
	Version int               `json:"version"`
	Config  map[string]string `json:"config"`
}

// Users looks up the users in a ZooKeeper. It connects only when a login asks.
type Users struct {
	open   func(context.Context) (users map[string]userNode, err error)
	logger *zap.Logger
	// latest holds the last reading. Whoever has taken it may replace it, and the others wait.
	latest chan reading
}

type reading struct {
	at    time.Time
	users map[string]userNode
	err   error
}

// OpenUsers returns nil if zookeeper.set.acl asks that strangers cannot add users, and that cannot be seen to.
func OpenUsers(ctx context.Context, at config.ZooKeeperAccess, logger *zap.Logger) *Users {
	if at.SetsACL {
		err := visit(ctx, at, connectPatience, func(conn *zk.Conn, chroot string) error {
			return createAll(conn, chroot+usersPath, aclOf(at, false))
		})
		if err != nil {
			logger.Warn("the SCRAM users in ZooKeeper cannot log in, as zookeeper.set.acl cannot be honoured", zap.Error(err))
			return nil
		}
	}
	return newUsers(at, logger)
}

func newUsers(at config.ZooKeeperAccess, logger *zap.Logger) *Users {
	u := &Users{logger: logger, latest: make(chan reading, 1)}
	u.open = func(ctx context.Context) (users map[string]userNode, err error) {
		err = visit(ctx, at, lookupPatience, func(conn *zk.Conn, chroot string) error {
			users, err = readUsers(conn, chroot)
			return err
		})
		return users, err
	}
	u.latest <- reading{}
	return u
}

// Keys returns false for a user that is not there, or while ZooKeeper cannot say.
func (u *Users) Keys(ctx context.Context, name string, hash scram.Mechanism) (scram.Keys, bool) {
	var last reading
	select {
	case last = <-u.latest:
	case <-ctx.Done():
		return scram.Keys{}, false
	}
	if time.Since(last.at) >= usersMaxAge {
		// The reading serves other logins too, so this one's end does not cut it short.
		own, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*lookupPatience)
		users, err := u.open(own)
		cancel()
		if err != nil && last.err == nil {
			u.logger.Warn("the SCRAM users in zookeeper.connect cannot log in", zap.Error(err))
		}
		last = reading{time.Now(), users, err}
	}
	u.latest <- last
	return parseKeys(last.users[name].Config[mechanismNames[hash]])
}

func readUsers(b board, chroot string) (map[string]userNode, error) {
	children, _, err := b.Children(chroot + usersPath)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, err
	}
	users := map[string]userNode{}
	for _, child := range children {
		data, _, err := b.Get(chroot + usersPath + "/" + child)
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
		var node userNode
		if name, err := url.PathUnescape(child); err == nil && json.Unmarshal(data, &node) == nil {
			users[name] = node
		}
	}
	return users, nil
}

// parseKeys reads salt=…,stored_key=…,server_key=…,iterations=N.
func parseKeys(text string) (keys scram.Keys, ok bool) {
	binary := map[string]*[]byte{"salt": &keys.Salt, "stored_key": &keys.Stored, "server_key": &keys.Server}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		if name == "iterations" {
			keys.Iterations, _ = strconv.Atoi(value) // a bad one is too low
		} else if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && binary[name] != nil {
			*binary[name] = decoded
		}
	}
	isWhole := len(keys.Salt) > 0 && len(keys.Stored) > 0 && len(keys.Server) > 0
	return keys, isWhole && keys.Iterations >= scram.MinIterations
}

// SetUser gives a user a password for each of some mechanisms, and keeps what else the user has.
func SetUser(
	ctx context.Context, at config.ZooKeeperAccess, name string, passwords map[scram.Mechanism]string,
) error {
	return visit(ctx, at, longPatience, func(conn *zk.Conn, chroot string) error {
		path := chroot + usersPath + "/" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
		err := createAll(conn, chroot+usersPath, aclOf(at, false))
		if err = cmp.Or(err, createAll(conn, path, aclOf(at, true))); err != nil {
			return err
		}
		data, stat, err := conn.Get(path)
		if err == nil {
			data, err = withPasswords(data, passwords)
		}
		if err == nil {
			_, err = conn.Set(path, data, stat.Version)
		}
		return err
	})
}

func withPasswords(data []byte, passwords map[scram.Mechanism]string) ([]byte, error) {
	node := userNode{Version: 1, Config: map[string]string{}}
	if len(data) > 0 && (json.Unmarshal(data, &node) != nil || node.Config == nil) {
		return nil, errors.New("what ZooKeeper holds for this user is not in Kafka's form")
	}
	encode := base64.StdEncoding.EncodeToString
	for hash, password := range passwords {
		keys, err := hash.KeysOf(password, []byte(rand.Text()))
		if err != nil {
			return nil, err
		}
		node.Config[mechanismNames[hash]] = fmt.Sprintf("salt=%s,stored_key=%s,server_key=%s,iterations=%d",
			encode(keys.Salt), encode(keys.Stored), encode(keys.Server), keys.Iterations)
	}
	return json.Marshal(node)
}
