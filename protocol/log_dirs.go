package protocol

// TagDirRefusesWrites is a tagged field that Klamm adds to a directory in
// DescribeLogDirs while it serves reads but takes no writes. It holds the reason, as text.
const TagDirRefusesWrites = 10_000
