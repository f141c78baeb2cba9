package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

const (
	wheelMetadata = `Metadata-Version: 2.4
Name: klamm
Version: %s
Summary: A Kafka-compatible broker for tests, which starts in milliseconds and fails on demand
Requires-Python: >=3.10
Classifier: Framework :: Pytest
Classifier: Typing :: Typed
`
	wheelEntryPoints = `[console_scripts]
klamm = klamm.__main__:main

[pytest11]
klamm = klamm.pytest_plugin
`
)

func packWheels(binaries []binary, version kitVersion) (wheels []member, err error) {
	sources, err := readTree("testkits/python", `klamm/(\w+\.py|py\.typed)`)
	if err != nil {
		return nil, err
	}
	name := "klamm-" + version.python
	info := name + ".dist-info/"
	for _, b := range binaries {
		about := "Wheel-Version: 1.0\nGenerator: klamm\nRoot-Is-Purelib: false\n"
		for tag := range strings.SplitSeq(kitNames[b.platform].wheel, ".") {
			about += "Tag: py3-none-" + tag + "\n"
		}
		files := slices.Concat(sources, []member{
			{"klamm/bin/" + b.binaryName(), 0o755, b.data},
			{info + "METADATA", 0o644, fmt.Appendf(nil, wheelMetadata, version.python)},
			{info + "WHEEL", 0o644, []byte(about)},
			{info + "entry_points.txt", 0o644, []byte(wheelEntryPoints)},
			{info + noticesName, 0o644, b.notices},
		})
		wheel, err := writeZip("", append(files, wheelRecord(info+"RECORD", files)), b.committed)
		if err != nil {
			return nil, err
		}
		wheels = append(wheels, member{name + "-py3-none-" + kitNames[b.platform].wheel + ".whl", 0o644, wheel})
	}
	return wheels, nil
}

func wheelRecord(path string, files []member) member {
	var lines []byte
	for _, file := range files {
		sum := sha256.Sum256(file.data)
		digest := base64.RawURLEncoding.EncodeToString(sum[:])
		lines = fmt.Appendf(lines, "%s,sha256=%s,%d\n", file.path, digest, len(file.data))
	}
	return member{path, 0o644, fmt.Appendf(lines, "%s,,\n", path)}
}
