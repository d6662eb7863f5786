package testenv

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// stopGrace is how long a process may take to obey a signal before it is killed.
const stopGrace = 30 * time.Second

// Process is a program running in a process group of its own.
type Process struct {
	// LogPath is the file that receives its output, unless the command had
	// writers of its own.
	LogPath string

	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs cmd until the test ends, and shows the end of its output if the
// test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := start(t, cmd, "TERM")
	t.Cleanup(func() {
		p.Stop(syscall.SIGTERM)
		if t.Failed() {
			t.Logf("last output of %s:\n%s", p.cmd, p.tail())
		}
	})
	return p
}

// start runs cmd until it is stopped, or until the test process ends, when its
// group gets the named signal.
func start(t testing.TB, cmd *exec.Cmd, signal string) *Process {
	t.Helper()
	dir, err := scratchDir("log")
	must(t, err)
	log, err := os.Create(filepath.Join(dir, "output"))
	must(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	must(t, cmd.Start())
	cancel, err := atExit(`kill -s "$1" -- "-$2"`, signal, strconv.Itoa(cmd.Process.Pid))
	must(t, err)

	p := &Process{LogPath: log.Name(), cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports the status.
		p.killGroup()
		cancel()
		close(p.done)
	}()
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns the exit status once the process ends, or -1 if a signal ended it.
func (p *Process) Wait() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Stop signals the process and returns its exit status. What is left of its
// group is killed.
func (p *Process) Stop(signal syscall.Signal) int {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		p.killGroup()
	}
	return p.Wait()
}

func (p *Process) killGroup() { _ = syscall.Kill(-p.Pid(), syscall.SIGKILL) }

// Log returns the output so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (p *Process) tail() string {
	log := p.Log()
	return log[max(0, len(log)-4000):]
}

// Await is Eventually for a condition that the process brings about: it fails
// at once, with the output, if the process ends.
func (p *Process) Await(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	Eventually(t, timeout, func() error {
		if !p.Running() {
			t.Fatalf("%s ended with status %d:\n%s", p.cmd, p.Wait(), p.tail())
		}
		return check()
	})
}

// exitPipes keeps the garbage collector from closing the pipes of atExit.
var exitPipes sync.Map

// atExit has a shell run script when the test process ends, however it ends:
// the shell waits on a pipe that the kernel then closes.
func atExit(script string, args ...string) (cancel func(), err error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", "read -r _ && exit; " + script, "sh"}, args...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of Ctrl-C.
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	exitPipes.Store(pipe, nil)
	return func() {
		_, _ = io.WriteString(pipe, "\n")
		_ = shell.Wait()
		exitPipes.Delete(pipe)
	}, nil
}

var scratchRoot = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "ol-agent-test-")
	if err != nil {
		return "", err
	}
	if _, err := atExit(`sleep 3; rm -rf "$1"`, dir); err != nil {
		return "", err
	}
	// Servers that refuse to run as root must reach their folders.
	return dir, os.Chmod(dir, 0o711)
})

// scratchDir makes a folder that lasts as long as the test process.
func scratchDir(name string) (string, error) {
	parent, err := scratchRoot()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, name+"-")
}

// nobody is the user and group id that stands in for root.
const nobody = 65534

// ServerDir makes a folder that a command from Unprivileged can write to. It
// lasts as long as the test process.
func ServerDir(t testing.TB) string {
	t.Helper()
	dir, err := scratchDir("server")
	must(t, err)
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, nobody, nobody))
	}
	return dir
}

// Unprivileged is exec.Command for programs that refuse to run as root.
func Unprivileged(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Run returns the standard output of cmd, and fails the test if cmd fails.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := output(cmd)
	must(t, err)
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
