package config

import (
	"os"
	"slices"
	"strings"
)

const imageDataDir = "/var/lib/kafka/data"

// otherVolumes pairs the places at which set-ups for other images mount a volume with the data directory in it.
var otherVolumes = [][2]string{
	{"/bitnami/kafka/data", "/bitnami/kafka/data"},
	{"/bitnami/kafka", "/bitnami/kafka/data"},
	{"/bitnami", "/bitnami/kafka/data"},
	{"/kafka", "/kafka/data"},
}

// containerDataDir follows a volume that was mounted for another image, as the data would
// otherwise go with the container. Data that is already in this image's own place stays in use.
func (s Sources) containerDataDir() string {
	if own, _ := os.ReadDir(s.root + imageDataDir); slices.ContainsFunc(own, isData) {
		return imageDataDir
	}
	// The image has these directories, so that a new volume inherits their owner. Only this list tells a mount.
	mounts, _ := os.ReadFile(s.root + "/proc/self/mounts")
	for _, volume := range otherVolumes {
		for line := range strings.Lines(string(mounts)) {
			fields := strings.Fields(line) // SOURCE PATH TYPE OPTIONS
			if len(fields) > 3 && fields[1] == volume[0] && strings.HasPrefix(fields[3], "rw") {
				return volume[1]
			}
		}
	}
	return imageDataDir
}

func isData(entry os.DirEntry) bool { return entry.Name() != "lost+found" }
