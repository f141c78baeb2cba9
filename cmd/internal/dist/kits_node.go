package main

import (
	"encoding/json"
	"os"
	"time"
)

// packNode packs each binary, and then the package klamm, which depends on all of them
// optionally. Of those, npm installs the one that suits the machine.
func packNode(binaries []binary, version kitVersion) (archives []member, err error) {
	optional := map[string]string{}
	for _, b := range binaries {
		names := kitNames[b.platform]
		target := names.nodeSystem + "-" + names.nodeArch
		optional["@klamm/"+target] = version.semantic
		manifest := map[string]any{
			"name": "@klamm/" + target, "description": "Klamm's binary, for the package klamm",
			"os": []string{names.nodeSystem}, "cpu": []string{names.nodeArch}, "preferUnplugged": true,
		}
		files := []member{{"bin/" + b.binaryName(), 0o755, b.data}, {noticesName, 0o644, b.notices}}
		archive, err := nodeArchive("klamm-"+target, version, manifest, files, b.committed)
		if err != nil {
			return nil, err
		}
		archives = append(archives, archive)
	}
	sources, err := readTree("testkits/node", `\w+\.(m?js|d\.m?ts)`)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile("testkits/node/package.json")
	if err != nil {
		return nil, err
	}
	manifest := map[string]any{"optionalDependencies": optional}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, err
	}
	sources = append(sources, member{noticesName, 0o644, noNotices})
	archive, err := nodeArchive("klamm", version, manifest, sources, binaries[0].committed)
	return append(archives, archive), err
}

func nodeArchive(
	name string, version kitVersion, manifest map[string]any, files []member, at time.Time,
) (member, error) {
	manifest["version"] = version.semantic
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return member{}, err
	}
	data, err := writeTarGz("package", append(files, member{"package.json", 0o644, text}), at)
	return member{name + "-" + version.semantic + ".tgz", 0o644, data}, err
}
