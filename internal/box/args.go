package box

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/scenerelay/scenerelay/protocol"
)

// ErrNoProgram is wrapped by the error for a command that cannot be run.
var ErrNoProgram = errors.New("the command cannot be run")

func checkCommand(argv []string) error {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return fmt.Errorf("%w: %w; check its spelling, or give its path", ErrNoProgram, err)
	}
	for _, flag := range []string{"--report-url", "--command-file"} {
		if hasFlag(argv, flag) {
			return fmt.Errorf("take %s out of the command: it would go round the box, which sets its own", flag)
		}
	}
	return nil
}

func hasFlag(argv []string, flag string) bool {
	return slices.ContainsFunc(argv, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}

// checkReplay refuses a file or team that could be taken for anything else.
func checkReplay(scenes string, cmd protocol.Command) error {
	if !isPlain(cmd.Team) || len(cmd.Team) > protocol.MaxLabelBytes {
		return protocol.Refuse(protocol.ReasonBadTeam, "the team %.80q would read as a flag, or is not a name", cmd.Team)
	}
	if cmd.File == "" {
		return nil
	}
	if !isPlain(cmd.File) {
		return protocol.Refuse(protocol.ReasonBadFile, "the file %.80q would read as a flag, or is not a name", cmd.File)
	}
	if !filepath.IsLocal(cmd.File) || !filepath.IsLocal(strings.ReplaceAll(cmd.File, `\`, "/")) {
		return protocol.Refuse(protocol.ReasonBadFile, "the file %.80q is outside the scenes folder; name it relative to %s", cmd.File, scenes)
	}
	root, err := os.OpenRoot(scenes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the command goes to the project's folder by itself
	} else if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Stat(filepath.Clean(cmd.File)); err != nil || info.IsDir() { // a link may not lead out of a root
		return protocol.Refuse(protocol.ReasonBadFile, "there is no file %.80q inside %s", cmd.File, scenes)
	}
	return nil
}

func isPlain(arg string) bool {
	return !strings.HasPrefix(strings.TrimSpace(arg), "-") && !strings.ContainsFunc(arg, unicode.IsControl) && !strings.ContainsAny(arg, unquotable)
}

var sceneFile = regexp.MustCompile(`^[^-\s]\S*\.spec\.(md|[cm]?[jt]s)$`)

// replayArgs narrows a command to a replay's file and team.
func replayArgs(argv []string, scenes string, replay protocol.Command) []string {
	var extra []string
	args := slices.Clone(argv[1:])
	if replay.File != "" {
		args = slices.DeleteFunc(args, func(arg string) bool {
			return sceneFile.MatchString(arg) || strings.HasPrefix(filepath.Clean(arg), filepath.Clean(scenes)+string(filepath.Separator))
		})
		extra = append(extra, filepath.Join(scenes, replay.File))
	}
	if replay.Team != "" { // of two, the CLI takes the last
		extra = append(extra, "--team", replay.Team)
	}
	if strings.TrimSuffix(filepath.Base(argv[0]), ".cmd") == "npm" && len(extra) > 0 && !slices.Contains(args, "--") {
		args = append(args, "--") // npm would keep --team for itself
	}
	return slices.Concat(argv[:1], args, extra)
}

// ChildEnv returns environ without the box's own settings, without any variable
// that holds one of its secrets, and without scenetest's other destinations.
func ChildEnv(environ []string, secrets ...string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		name = strings.ToUpper(name)
		return strings.HasPrefix(name, "RELAY_") || strings.HasPrefix(name, "SCENETEST_REPORT_") || name == "SCENETEST_COMMAND_FILE" ||
			slices.ContainsFunc(secrets, func(secret string) bool { return len(secret) >= shortestSecret && strings.Contains(value, secret) })
	})
}

// shortestSecret keeps a stand-in such as "x" from matching PATH.
const shortestSecret = 12
