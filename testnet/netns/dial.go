package netns

import (
	"net"
	"runtime"

	"github.com/vishvananda/netns"
)

// dial connects from inside a namespace. A socket stays where it was made.
func dial(namespace, addr string) (net.Conn, error) {
	there, err := netns.GetFromName(namespace)
	if err != nil {
		return nil, err
	}
	defer there.Close()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	here, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer here.Close()
	if err := netns.Set(there); err != nil {
		return nil, err
	}
	defer func() {
		if err := netns.Set(here); err != nil {
			panic(err) // The thread is unfit for any other work.
		}
	}()
	return net.Dial("tcp", addr)
}
