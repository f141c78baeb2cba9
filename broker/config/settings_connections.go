package config

import (
	"net/netip"
	"strconv"
	"strings"
)

// Connections from one address.
var (
	MaxConnectionsPerIP = define(areaNetwork, intType, "max.connections.per.ip", "2147483647",
		"The most connections from one address. At 0, only the addresses with an override may connect.", atLeast(0))
	MaxConnectionsOverrides = define(areaNetwork, stringType, "max.connections.per.ip.overrides", "",
		"The limits of particular addresses, as ADDRESS:COUNT with commas between. "+
			"An address is an IP address or localhost.",
		satisfying("a list such as 192.0.2.7:100,localhost:50", func(text string) bool {
			_, ok := ParseAddressLimits(text)
			return ok
		}))
)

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
