package vfs

// DescriptorShares divides the process's limit on file descriptors, so that no
// number of clients can leave storage without any. What no share takes is in
// reserve for the metadata log, checkpoints, files in use and links between nodes.
type DescriptorShares struct {
	CachedFiles     int // partitions' files that stay open while idle
	Connections     int // accepted on the Kafka listeners
	HTTPConnections int
}

// Descriptors returns the shares of the whole process.
func Descriptors() DescriptorShares { return shareDescriptors(descriptorLimit()) }

func shareDescriptors(limit int) DescriptorShares {
	const (
		maxCachedFiles     = 1 << 15 // keeping more open gains nothing
		maxHTTPConnections = 1024
		minReserve         = 32
		maxReserve         = 2048
	)
	shares := DescriptorShares{
		CachedFiles:     max(min(limit/4, maxCachedFiles), 8),
		HTTPConnections: max(min(limit/16, maxHTTPConnections), 4),
	}
	reserve := max(min(limit/8, maxReserve), minReserve)
	shares.Connections = max(limit-reserve-shares.CachedFiles-shares.HTTPConnections, 8)
	return shares
}
