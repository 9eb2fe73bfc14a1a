package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on. Its port is
// below the ephemeral range, so that no outgoing connection takes it while its
// server restarts.
func FreeAddress() string {
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 11000+rand.IntN(21000))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	panic("no free port on 127.0.0.1")
}
