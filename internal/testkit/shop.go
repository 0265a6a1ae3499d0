package testkit

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gofrs/flock"
)

// A Shop is a private copy of test/shop with its dev server running. It needs
// node, npm and chromium on PATH, so only tests with the tag "browser" use it.
type Shop struct {
	// Dir is where the CLI must run, and URL where the app is served.
	Dir, URL string
	// CLI is the real scenetest command, and Env the whole environment that it needs.
	CLI, Env []string
}

// ShopModules returns a folder with test/shop's node_modules. It installs them in
// the user's cache folder, once for each version of the lock file.
func ShopModules(t testing.TB) string {
	t.Helper()
	lockFile := Must(os.ReadFile(Root("test", "shop", "package-lock.json")))
	dir := filepath.Join(Must(os.UserCacheDir()), "scenerelay-tests", fmt.Sprintf("shop-%.8x", sha256.Sum256(lockFile)))
	check(t, os.MkdirAll(dir, 0o755))
	lock := flock.New(filepath.Join(dir, "lock"))
	check(t, lock.Lock())
	defer lock.Close()
	done := filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err != nil {
		check(t, os.WriteFile(filepath.Join(dir, "package-lock.json"), lockFile, 0o644))
		check(t, os.WriteFile(filepath.Join(dir, "package.json"), Must(os.ReadFile(Root("test", "shop", "package.json"))), 0o644))
		runIn(t, dir, "npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts")
		check(t, os.WriteFile(done, nil, 0o644))
	}
	return dir
}

// StartShop serves the shop on a free port, until the test ends.
func StartShop(t testing.TB) *Shop {
	t.Helper()
	// Vite allows one server for each project folder.
	s := &Shop{Dir: t.TempDir(), CLI: []string{"node", filepath.Join("node_modules", "@scenetest", "scenes", "dist", "cli.js")}}
	for _, folder := range []string{"src", "scenetest"} {
		check(t, os.CopyFS(filepath.Join(s.Dir, folder), os.DirFS(Root("test", "shop", folder))))
	}
	for _, file := range []string{"index.html", "package.json", "vite.config.js", "use-debian-chromium.sh"} {
		check(t, os.WriteFile(filepath.Join(s.Dir, file), Must(os.ReadFile(Root("test", "shop", file))), 0o644))
	}
	// A folder of links, so that what vite writes in it stays in this copy.
	check(t, os.Mkdir(filepath.Join(s.Dir, "node_modules"), 0o755))
	for _, module := range Must(filepath.Glob(filepath.Join(ShopModules(t), "node_modules", "*"))) {
		check(t, os.Symlink(module, filepath.Join(s.Dir, "node_modules", filepath.Base(module))))
	}
	runIn(t, s.Dir, "sh", "use-debian-chromium.sh")

	address := SteadyAddress()
	_, port, _ := net.SplitHostPort(address)
	s.URL = "http://" + address
	s.Env = append(os.Environ(), "SHOP_PORT="+port, "SHOP_URL="+s.URL, "PLAYWRIGHT_BROWSERS_PATH="+filepath.Join(s.Dir, ".browsers"))
	vite := Start(t, s.Command("node", filepath.Join("node_modules", "vite", "bin", "vite.js")))
	vite.Stdout.Await(t, "ready in")
	return s
}

// Command returns a command that runs in the shop's folder and environment.
func (s *Shop) Command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.Dir, slices.Clone(s.Env)
	return cmd
}

// Scenetest starts the real CLI by itself.
func (s *Shop) Scenetest(t testing.TB, args ...string) *Process {
	t.Helper()
	return Start(t, s.Command(slices.Concat(s.CLI, args)...))
}

// Box starts the real CLI under `relay box` with the given flags.
func (s *Shop) Box(t testing.TB, flags ...string) *Process {
	t.Helper()
	return Start(t, s.Command(slices.Concat([]string{Binary(t, "relay"), "box", "--data", t.TempDir()}, flags, []string{"--"}, s.CLI)...))
}

func runIn(t testing.TB, dir string, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
