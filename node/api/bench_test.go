package api

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

func sixtyFourClients(b *testing.B, client func(*testing.PB)) {
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(client)
}

// benchmarkRequests sends on bare connections, so that the time is the server's.
func benchmarkRequests(b *testing.B, p *testPeer, request func(buf []byte, n int64) []byte) {
	var sent atomic.Int64
	sixtyFourClients(b, func(pb *testing.PB) {
		c := must(new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(p.endpoint.URL, "http://")))
		defer c.Close()
		answers := bufio.NewReader(c)
		for buf := []byte(nil); pb.Next(); {
			buf = request(buf[:0], sent.Add(1))
			must(c.Write(buf))
			line := must(answers.ReadSlice('\n'))
			if !bytes.Contains(line, []byte(" 200 ")) {
				b.Errorf("got %s", line)
				return
			}
			for line[0] != '{' {
				line = must(answers.ReadSlice('\n'))
			}
		}
	})
}

var benchmarkValue = strings.Repeat("v", 100)

func BenchmarkPut(b *testing.B) {
	p := startPeer(b, peerOptions{fullMemory: true})
	const body = `{"ops":[{"key":"%016d","type":"register","op":"set","value":"%s"}]}`
	head := fmt.Sprintf("POST /v1/txn HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", p.headers(), len(fmt.Sprintf(body, 0, benchmarkValue)))
	benchmarkRequests(b, p, func(buf []byte, n int64) []byte { return fmt.Appendf(append(buf, head...), body, n, benchmarkValue) })
}

func BenchmarkGet(b *testing.B) {
	p := startPeer(b, peerOptions{fullMemory: true})
	must(p.Put(b.Context(), "k", []byte(benchmarkValue)))
	request := "GET /v1/value?key=k HTTP/1.1\r\n" + p.headers() + "\r\n"
	benchmarkRequests(b, p, func(buf []byte, _ int64) []byte { return append(buf, request...) })
}

func BenchmarkClientPut(b *testing.B) {
	p := startPeer(b, peerOptions{fullMemory: true})
	var sent atomic.Int64
	sixtyFourClients(b, func(pb *testing.PB) {
		for pb.Next() {
			must(p.Put(b.Context(), fmt.Sprintf("%016d", sent.Add(1)), []byte(benchmarkValue)))
		}
	})
}
