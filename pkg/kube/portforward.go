package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// DialPod connects to a port of a pod through the API server, as kubectl port-forward does.
func (c *Client) DialPod(ctx context.Context, namespace, pod string, port int32) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	// The library's dialers take no context.
	dialed := make(chan result)
	go func() {
		conn, err := c.forward(namespace, pod, port)
		select {
		case dialed <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close() // nobody has used it
			}
		}
	}()
	var r result
	select {
	case r = <-dialed:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil {
		return nil, fmt.Errorf("forward a port of the pod %s: %w", pod, r.err)
	}
	return r.conn, nil
}

func (c *Client) forward(namespace, pod string, port int32) (net.Conn, error) {
	url := c.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.Config)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(websocket,
		spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) },
	).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	// The kubelet connects once it has both streams.
	var data httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if data, err = tunnel.CreateStream(headers); err != nil {
			_ = tunnel.Close() // err says more
			return nil, err
		}
		if kind == corev1.StreamTypeError {
			go discard(data)
		}
	}
	// The pipe adds the deadlines that a stream lacks. Its user sees any failure as a closed connection.
	near, far := net.Pipe()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
		_ = data.Reset()
		_ = tunnel.Close()
	}
	go pump(far, data)
	go pump(data, far)
	return near, nil
}

// discard reads a stream that would otherwise hold up the others in its tunnel.
func discard(stream io.Reader) { _, _ = io.Copy(io.Discard, stream) }
