package zookeeper

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/config"
)

// ZooKeeper's login is DIGEST-MD5 (RFC 2831), which the client library lacks. It must follow
// the session's handshake and precede every request, so it is done inside the connection,
// while the library waits for the handshake's reply.

const (
	saslOpcode    = 102
	digestURI     = "zookeeper/zk-sasl-md5"
	maxFrameBytes = 1 << 16
)

var errLoginRefused = errors.New("ZooKeeper refuses the login; check the section Client of the JAAS file, " +
	"or KAFKA_ZOOKEEPER_USER and KAFKA_ZOOKEEPER_PASSWORD")

// loginConn logs in at its first Read.
type loginConn struct {
	net.Conn
	login  config.Login
	report func(error)
	rest   io.Reader // nil until then
}

func (c *loginConn) Read(p []byte) (int, error) {
	if c.rest == nil {
		handshake, err := readFrame(c.Conn)
		if err != nil {
			return 0, err
		}
		if err := c.logIn(); err != nil {
			c.report(errLoginRefused)
			return 0, err
		}
		c.rest = io.MultiReader(bytes.NewReader(framed(handshake)), c.Conn)
	}
	return c.rest.Read(p)
}

func (c *loginConn) logIn() error {
	if err := c.SetWriteDeadline(time.Now().Add(sessionTimeout)); err != nil {
		return err
	}
	challenge, err := c.exchange("")
	if err != nil || challenge == "" { // a ZooKeeper without users sends none
		return err
	}
	response, wanted := answerDigest(c.login, challenge, digestURI, rand.Text())
	proof, err := c.exchange(response)
	if err == nil && proof != wanted {
		return errLoginRefused
	}
	return err
}

// exchange sends [xid, opcode, token], and reads [xid, zxid, error, token].
func (c *loginConn) exchange(token string) (string, error) {
	request := binary.BigEndian.AppendUint32(make([]byte, 4), saslOpcode)
	if _, err := c.Write(framed(append(request, framed([]byte(token))...))); err != nil {
		return "", err
	}
	const tokenAt = 4 + 8 + 4 + 4
	reply, err := readFrame(c.Conn)
	if err != nil || len(reply) < tokenAt {
		return "", err
	}
	return string(reply[tokenAt:]), nil
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func readFrame(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrameBytes {
		return nil, errors.New("this is no reply of ZooKeeper's")
	}
	body := make([]byte, size)
	_, err := io.ReadFull(from, body)
	return body, err
}

// answerDigest also returns the reply by which the server shows that it knows the password too.
func answerDigest(login config.Login, challenge, uri, ownNonce string) (response, proof string) {
	fields := map[string]string{}
	for _, field := range regexp.MustCompile(`(\w+)="([^"]*)"`).FindAllStringSubmatch(challenge, -1) {
		fields[field[1]] = field[2]
	}
	hash := func(parts ...string) [md5.Size]byte { return md5.Sum([]byte(strings.Join(parts, ":"))) }
	hexHash := func(parts ...string) string { return fmt.Sprintf("%x", hash(parts...)) }
	const count, protection = "00000001", "auth"
	realm, nonce := fields["realm"], fields["nonce"]
	secret := hash(login.Name, realm, login.Password)
	digest := func(method string) string {
		return hexHash(hexHash(string(secret[:]), nonce, ownNonce), nonce, count, ownNonce, protection, hexHash(method, uri))
	}
	response = fmt.Sprintf(`charset=utf-8,username=%q,realm=%q,nonce=%q,nc=%s,cnonce=%q,digest-uri=%q,response=%s,qop=%s`,
		login.Name, realm, nonce, count, ownNonce, uri, digest("AUTHENTICATE"), protection)
	return response, "rspauth=" + digest("")
}
