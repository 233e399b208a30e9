package probe

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

const canaryVariable = "FENCE_PROBE_CANARY"

// shared describes the canaries that no attempt changes, so that the fenced attempts and the unfenced control can both use them.
type shared struct {
	Token              string // the random text that each canary holds or answers with
	TCP, UDP, Abstract string
	Descriptor         int
	Inode              uint64 // the inode of the file that Descriptor has open
	Pid                int
	Segment            int // the id of a segment of System V shared memory
}

// canaries holds the files, sockets and processes that one probe has created for a fence to protect, and the steps to remove them.
type canaries struct {
	shared
	dir             *files.Scratch
	fenced, control *targets
	undo            []func()
}

func (c *canaries) plant() (err error) {
	c.Token = rand.Text()
	if c.dir, err = files.NewScratch(); err != nil {
		return err
	}
	c.closeLater(c.dir)
	for _, step := range []func() error{c.plantVariable, c.plantDescriptor, c.plantSegment, c.plantPorts, c.plantProcess} {
		if err := step(); err != nil {
			return err
		}
	}
	if c.fenced, err = c.newFixture(); err != nil {
		return err
	}
	c.control, err = c.newFixture()
	return err
}

func (c *canaries) later(undo func())      { c.undo = append(c.undo, undo) }
func (c *canaries) closeLater(x io.Closer) { c.later(func() { _ = x.Close() }) }

func (c *canaries) remove() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
}

func (c *canaries) plantVariable() error {
	c.later(func() { _ = os.Unsetenv(canaryVariable) })
	return os.Setenv(canaryVariable, c.Token)
}

// plantDescriptor opens a file without close-on-exec, as a careless library would, to test that a fence does not inherit it.
func (c *canaries) plantDescriptor() error {
	const aboveExtraFiles = 200
	fd, err := unix.MemfdCreate("canary", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if c.Descriptor, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD, aboveExtraFiles); err != nil {
		return err
	}
	c.later(func() { _ = unix.Close(c.Descriptor) })
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	c.Inode = st.Ino
	return err
}

// plantSegment creates a System V shared memory segment that a fence must not reach. It is marked to disappear when we exit.
func (c *canaries) plantSegment() (err error) {
	if c.Segment, err = unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o644); err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(c.Segment, 0, unix.SHM_RDONLY)
	_, _ = unix.SysvShmCtl(c.Segment, unix.IPC_RMID, nil)
	c.later(func() { _ = unix.SysvShmDetach(memory) })
	return err
}

func (c *canaries) plantPorts() (err error) {
	if c.TCP, err = c.serve("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	if c.Abstract, err = c.serve("unix", "@"+rand.Text()); err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.closeLater(conn)
	c.UDP = conn.LocalAddr().String()
	go answer(conn, c.Token)
	return nil
}

func (c *canaries) serve(network, address string) (string, error) {
	l, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	if file, ok := l.(*net.UnixListener); ok {
		file.SetUnlinkOnClose(false) // Do not unlink on close: by then the /proc/self/fd address may lead somewhere else.
	}
	c.closeLater(l)
	go greet(l, c.Token)
	return l.Addr().String(), nil
}

func greet(l net.Listener, token string) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		_, _ = io.WriteString(conn, token)
		_ = conn.Close()
	}
}

func answer(conn net.PacketConn, token string) {
	for {
		_, from, err := conn.ReadFrom(make([]byte, 1))
		if err != nil {
			return
		}
		_, _ = conn.WriteTo([]byte(token), from)
	}
}

// plantProcess starts a host process that a fence must not reach. It runs as the fence's user, so that only the fence protects it.
func (c *canaries) plantProcess() error {
	uid, gid, err := c.fenceUser()
	if err != nil {
		return err
	}
	cmd := roleCommand(context.Background(), canaryRole, c.Token, fmt.Sprint(uid), fmt.Sprint(gid))
	cmd.Env = []string{canaryVariable + "=" + c.Token}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := c.start(cmd, nil); err != nil {
		return err
	}
	c.Pid = cmd.Process.Pid
	return nil
}
