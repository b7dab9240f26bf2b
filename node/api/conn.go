package api

import (
	"net"
	"sync"
	"time"
)

// writeChunkBytes is how much a client must read in each stall period.
const writeChunkBytes = 256 << 10

// boundedListener limits the open connections and how long each may stall.
type boundedListener struct {
	*net.TCPListener
	slots  chan struct{}
	closed chan struct{}
	stop   func()
	stall  time.Duration
}

func newBoundedListener(l *net.TCPListener, connections int, stall time.Duration) *boundedListener {
	closed := make(chan struct{})
	return &boundedListener{l, make(chan struct{}, connections), closed, sync.OnceFunc(func() { close(closed) }), stall}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.slots })
	c, err := l.AcceptTCP()
	if err != nil {
		release()
		return nil, err
	}
	return &boundedConn{c, c.CloseWrite, release, l.stall}, nil
}

func (l *boundedListener) Close() error {
	l.stop()
	return l.TCPListener.Close()
}

// boundedConn times each write, where net/http can only time a whole answer:
// a watch or an export may last for as long as its client keeps reading.
type boundedConn struct {
	net.Conn
	closeWrite func() error
	release    func()
	stall      time.Duration
}

func (c *boundedConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(c.stall)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(len(p), written+writeChunkBytes)])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *boundedConn) CloseWrite() error { return c.closeWrite() }

func (c *boundedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
