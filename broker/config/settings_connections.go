package config

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Limits on connections.
var (
	MaxConnections = define(areaNetwork, intType, "max.connections", "2147483647",
		"The most client connections at a time. Further ones are closed at once. "+
			"With a listener's prefix, it is a further limit for that listener.", atLeast(0), dynamic, perListener)
	MaxConnectionRate = define(areaNetwork, intType, "max.connection.creation.rate", "2147483647",
		"The most new connections in a second. Further ones wait. "+
			"With a listener's prefix, it is a further limit for that listener.", atLeast(0), dynamic, perListener)
	MaxConnectionsPerIP = define(areaNetwork, intType, "max.connections.per.ip", "2147483647",
		"The most connections from one address. At 0, only the addresses with an override may connect.",
		atLeast(0), dynamic)
	MaxConnectionsOverrides = define(areaNetwork, stringType, "max.connections.per.ip.overrides", "",
		"The limits of particular addresses, as ADDRESS:COUNT with commas between. "+
			"An address is an IP address or localhost.",
		dynamic, satisfying("a list such as 192.0.2.7:100,localhost:50", func(text string) bool {
			_, ok := ParseAddressLimits(text)
			return ok
		}))
)

// Kafka gives the burst of the quota on mutations as a number of windows.
var (
	mutationWindows = define(areaNetwork, intType, "controller.quota.window.num", "11",
		"A client may use this many windows of its controller_mutation_rate at once.", atLeast(1))
	mutationWindowSeconds = define(areaNetwork, intType, "controller.quota.window.size.seconds", "1",
		"The length of such a window.", atLeast(1))
)

// MutationBurst returns how far a client may get ahead of its controller_mutation_rate.
func MutationBurst(v *Values) time.Duration {
	seconds := int64(mutationWindows.Get(v)) * int64(mutationWindowSeconds.Get(v))
	return time.Duration(min(seconds, int64(longestDuration/time.Second))) * time.Second
}

// ParseAddressLimits reads the value of max.connections.per.ip.overrides.
func ParseAddressLimits(text string) (limits map[netip.Addr]int, ok bool) {
	if strings.TrimSpace(text) == "" {
		return nil, true
	}
	limits = map[netip.Addr]int{}
	for item := range strings.SplitSeq(text, ",") {
		colon := strings.LastIndexByte(item, ':')
		count, err := strconv.Atoi(strings.TrimSpace(item[colon+1:]))
		if colon < 0 || err != nil || count < 0 {
			return nil, false
		}
		hosts := []string{strings.Trim(item[:colon], " []")}
		if hosts[0] == "localhost" {
			hosts = []string{"127.0.0.1", "::1"}
		}
		for _, host := range hosts {
			address, err := netip.ParseAddr(host)
			if err != nil {
				return nil, false
			}
			limits[address.Unmap().WithZone("")] = count
		}
	}
	return limits, true
}
