package api

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
)

// BenchmarkWatchers times a transaction of so many puts until each of 1,000
// watchers has it. They read bare connections, so that the time is the server's.
func BenchmarkWatchers(b *testing.B) {
	for _, c := range []struct {
		puts   int
		prefix string
	}{{1, ""}, {100, ""}, {1000, "last"}} {
		b.Run(fmt.Sprintf("puts=%d,prefix=%s", c.puts, c.prefix), func(b *testing.B) {
			const watchers = 1000
			p := startPeer(b, peerOptions{fullMemory: true})
			var waiting sync.WaitGroup
			waiting.Add(watchers)
			for range watchers {
				conn := must(new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(p.endpoint.URL, "http://")))
				defer conn.Close()
				must(fmt.Fprintf(conn, "GET /v1/watch?prefix=%s HTTP/1.1\r\n%s\r\n", c.prefix, p.headers()))
				go func() {
					for lines := bufio.NewScanner(conn); lines.Scan(); {
						if bytes.HasPrefix(lines.Bytes(), []byte("data: ")) || bytes.HasPrefix(lines.Bytes(), []byte(": watching")) {
							waiting.Done()
						}
					}
				}()
			}
			waiting.Wait()
			for b.Loop() {
				waiting.Add(watchers)
				must(p.node.Store().Commit(b.Context(), crdtstore.WriteOptions{}, func(tx *crdtstore.Tx) error {
					for i := range c.puts - 1 {
						must(0, tx.Register(fmt.Sprint(i)).Set([]byte(benchmarkValue)))
					}
					return tx.Register("last").Set([]byte(benchmarkValue))
				}))
				waiting.Wait()
			}
		})
	}
}
