package zookeeper

import (
	"context"
	"net"
	"os"
	"regexp"
	"strings"
)

// Brokers in containers often advertise the host's address, where only their clients' ports are
// published. Their controllers then go by the containers' names.

func isThisMachine(ctx context.Context, host string) bool {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	return err == nil && socket.Close() == nil
}

// lastingName returns this machine's name, or "" if the data would outlast it.
func lastingName(dataDir string) string {
	name, _ := os.Hostname()                      // empty if there is none
	mounts, _ := os.ReadFile("/proc/self/mounts") // only Linux has containers
	if wouldBeOutlasted(name, dataDir, string(mounts)) {
		return ""
	}
	return name
}

// wouldBeOutlasted is true of the name that an engine makes up for each container, if the data is in a volume.
func wouldBeOutlasted(name, dataDir, mounts string) bool {
	if !regexp.MustCompile(`^[0-9a-f]{12}$`).MatchString(name) || dataDir == "" {
		return false
	}
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(dataDir+"/", fields[1]+"/") {
			return true
		}
	}
	return false
}
