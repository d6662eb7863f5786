// Package file writes messages to local files and streams: the transports file,
// console and noop. A message is on disk when it is reported as delivered. What
// a kill or a full disk cuts short is removed before anything follows it.
package file

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ol-agent/ol-agent/transport"
)

// limits let one sync cover many events, while the next batch is being read.
var limits = transport.Limits{Messages: 4096, Bytes: 8 << 20, InFlight: 2}

// New reads the settings of file.
func New(s *transport.Settings) transport.Sender {
	path := s.Required("log_file_path")
	if scheme, _, isURL := strings.Cut(path, "://"); isURL {
		parsed, err := url.Parse(path)
		if err != nil || parsed.Scheme != "file" || parsed.Host != "" && parsed.Host != "localhost" {
			s.Failf("log_file_path", "this %s:// location is not supported: give a local path, or upload with the command transport", scheme)
			return nil
		}
		path = parsed.Path
	}
	debug := s.Bool("debug_mode", false)
	if s.Bool("append", false) {
		return NewLines(path)
	}
	return &Each{prefix: path, debug: debug}
}

// classify holds the queue for a path that only a person can mend.
func classify(err error) error {
	for _, lasting := range []error{fs.ErrNotExist, fs.ErrPermission, syscall.EISDIR, syscall.ENOTDIR, syscall.EROFS, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if errors.Is(err, lasting) {
			return transport.Fail(transport.Hold, err)
		}
	}
	return err
}

// CheckWritable tests a file, or the folder that is to hold it, and changes nothing.
func CheckWritable(path string) error {
	const writable = 2
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		path = filepath.Dir(path)
	case err != nil:
		return err
	case info.IsDir():
		return &fs.PathError{Op: "write to", Path: path, Err: syscall.EISDIR}
	}
	if err := syscall.Access(path, writable); err != nil {
		return &fs.PathError{Op: "write to", Path: path, Err: err}
	}
	return nil
}

// openLocked keeps another agent's line in progress from passing for a torn one.
func openLocked(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flags, 0o666)
	if err == nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX) // A file system without locks is still written to.
	}
	return file, err
}

func syncFile(file *os.File, isNew bool) error {
	if err := file.Sync(); err != nil || !isNew {
		return err
	}
	return syncFolder(file.Name())
}

// syncFolder makes the name of a new file last.
func syncFolder(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	// Some network file systems cannot sync a folder.
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
