package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
)

const (
	profileVariable     = "KLAMM_PROFILE"
	profileFileVariable = "KLAMM_PROFILES_FILE"
	profilesVersion     = 1
)

// profiles is the file of named connections.
type profiles struct {
	Version int `json:"version"`
	// Current is the one for commands that name no cluster.
	Current string `json:"current"`
	// Flags holds the values of each profile's connection flags, by their names.
	Flags map[string]map[string]string `json:"profiles"`
}

func profilesPath() (string, error) {
	if path := os.Getenv(profileFileVariable); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "klamm", "profiles.json"), err
}

func loadProfiles() (profiles, error) {
	p := profiles{Version: profilesVersion, Flags: map[string]map[string]string{}}
	path, err := profilesPath()
	if err != nil { // A user without a home has no profiles.
		return p, nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err == nil && (p.Version != profilesVersion || p.Flags == nil) {
		err = fmt.Errorf("this klamm reads only version %d of that file", profilesVersion)
	}
	if err != nil {
		return p, fmt.Errorf("the profiles in %s: %w", path, err)
	}
	return p, nil
}

func (p profiles) save() error {
	path, err := profilesPath()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(p, "", "  ")
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p profiles) find(name string) (map[string]string, error) {
	if values, exists := p.Flags[name]; exists {
		return values, nil
	}
	return nil, NotFound(fmt.Errorf("there is no profile %q; klamm profile list shows those that exist", name))
}

// apply sets the flags that have not been given.
func (p profiles) apply(name string, flags *pflag.FlagSet) error {
	values, err := p.find(name)
	for _, flag := range slices.Sorted(maps.Keys(values)) {
		if !flags.Changed(flag) && flag != "profile" {
			err = cmp.Or(err, flags.Set(flag, values[flag]))
		}
	}
	return err
}

func profileFlag(flags *pflag.FlagSet) {
	flags.Func("profile", "take the other connection flags from the profile `NAME` (default $"+profileVariable+")", func(name string) error {
		p, err := loadProfiles()
		if err != nil {
			return err
		}
		return p.apply(name, flags)
	})
}

// applyDefaultProfile leaves alone a command that names its cluster, so that one
// cluster's login is never sent to another unasked.
func applyDefaultProfile(flags *pflag.FlagSet) error {
	if slices.ContainsFunc([]string{"profile", "bootstrap", "command-config"}, flags.Changed) {
		return nil
	}
	name := os.Getenv(profileVariable)
	if name == "" && os.Getenv(bootstrapVariable) != "" {
		return nil
	}
	p, err := loadProfiles()
	if name = cmp.Or(name, p.Current); err != nil || name == "" {
		return err
	}
	return p.apply(name, flags)
}
