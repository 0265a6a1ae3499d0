//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const nchanModule = "/usr/lib/nginx/modules/ngx_nchan_module.so"

// install builds the relay from this tree, fetches the peers that are missing
// (or only the named one), and returns the folder that holds them.
func install(only string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "scenerelay-bench")
	for _, step := range []struct {
		target, proof string
		command       []string
	}{
		{"relay", "", []string{"go", "install", "github.com/scenerelay/scenerelay/cmd/relay"}},
		{"centrifugo", filepath.Join(dir, "centrifugo"), []string{"go", "install", "github.com/centrifugal/centrifugo/v6@v6.9.1"}},
		{"nats", filepath.Join(dir, "nats-server"), []string{"go", "install", "github.com/nats-io/nats-server/v2@v2.15.4"}},
		{"nchan", nchanModule, []string{"sh", "-c", "apt-get update && apt-get install -y nginx libnginx-mod-nchan"}},
		{"upstream", filepath.Join(dir, "node_modules"), []string{"npm", "install", "--prefix", dir, "@scenetest/receiver@0.12.0", "@scenetest/vite-plugin@0.17.0"}},
	} {
		if _, err := os.Stat(step.proof); err == nil || only != "" && only != step.target {
			continue
		}
		cmd := exec.Command(step.command[0], step.command[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOBIN="+dir), os.Stderr, os.Stderr
		if err := cmd.Run(); err != nil {
			return "", fmt.Errorf("install %s with %q (apt-get needs root): %w", step.target, step.command, err)
		}
	}
	return dir, nil
}
