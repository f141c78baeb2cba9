package zookeeper

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/config"
)

// The figures are those of the example in RFC 2831.
func TestDigest(t *testing.T) {
	response, proof := answerDigest(config.Login{Name: "chris", Password: "secret"},
		`realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`,
		"imap/elwood.innosoft.com", "OA6MHXh6VqTrRk")
	require.Contains(t, response, "response=d388dad90d4bbd760a152321f2143af7")
	require.Equal(t, "rspauth=ea40f60335c427b5527b84dbabcdfffd", proof)
}

func TestTheHandshakeWaitsForTheLogin(t *testing.T) {
	const challenge = `realm="zk-sasl-md5",nonce="n"`
	for password, want := range map[string]error{"secret": nil, "other": errLoginRefused} {
		near, far := net.Pipe()
		go func() { // An error shows at the near end.
			defer far.Close()
			reply := func(token string) { _, _ = far.Write(framed(append(make([]byte, 16), framed([]byte(token))...))) }
			_, _ = far.Write(framed([]byte("handshake")))
			_, _ = readFrame(far)
			reply(challenge)
			response, _ := readFrame(far)
			nonce := regexp.MustCompile(`cnonce="(\w+)"`).FindSubmatch(response)[1]
			_, proof := answerDigest(config.Login{Name: "kafka", Password: password}, challenge, digestURI, string(nonce))
			reply(proof)
		}()
		var reported error
		conn := &loginConn{
			Conn: near, login: config.Login{Name: "kafka", Password: "secret"}, report: func(err error) { reported = err },
		}
		seen, err := io.ReadAll(conn)
		require.Equal(t, []error{want, want}, []error{err, reported})
		require.Equal(t, want == nil, bytes.Equal(seen, framed([]byte("handshake"))))
	}
	_, err := readFrame(bytes.NewReader(binary.BigEndian.AppendUint32(nil, 1<<31)))
	require.ErrorContains(t, err, "no reply of ZooKeeper's")
}
