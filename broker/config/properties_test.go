package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestPropertiesAsPeopleSaveThem(t *testing.T) {
	const plain = "node.id=7\nlog.dirs=a,b\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":                    plain,
		"no final newline":         strings.TrimSpace(plain),
		"CRLF":                     strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                       strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":                      "\ufeff" + plain,
		"two files joined":         "\ufeffnode.id=7\n\ufefflog.dirs=a,b",
		"UTF-16":                   utf16,
		"Latin-1 comment":          "# gr\xfcn\n" + plain,
		"colons":                   "node.id: 7\nlog.dirs:a,b",
		"blanks as separators":     "node.id 7\nlog.dirs\ta,b",
		"padding":                  "  node.id  =  7  \n\tlog.dirs\u00a0=\u00a0a,b\t",
		"continuation":             "node.id=7\r\nlog.dirs=a,\\\r\n    b\r\n",
		"blank after continuation": "node.id=7\nlog.dirs=a,\\ \n b",
		"continuation at the end":  "node.id=7\nlog.dirs=a,b\\",
		"comments":                 "# one \\\nnode.id=7\n\n  ! two\nlog.dirs=a,b",
		"escapes":                  `node\.id=\u0037` + "\nlog.dirs=a\\,b",
	} {
		t.Run(name, func(t *testing.T) {
			entries, err := parseProperties("f", []byte(text))
			require.NoError(t, err)
			var pairs []string
			for _, entry := range entries {
				pairs = append(pairs, entry.Name+"|"+entry.Value)
			}
			require.Equal(t, []string{"node.id|7", "log.dirs|a,b"}, pairs)
		})
	}
}

func TestPropertiesKeepTheirLinesAndPunctuation(t *testing.T) {
	entries, err := parseProperties("f", []byte("#\r\na=1,\\\r\n 2\r\n\r\nb\\=c=x\\://y=z\\\\\nd=\\ud83d\\ude00é\ne"))
	require.NoError(t, err)
	require.Equal(t, []Entry{{"a", "1,2", "f line 2"}, {"b=c", `x://y=z\`, "f line 5"}, {"d", "😀é", "f line 6"}, {"e", "", "f line 7"}}, entries)
}

func TestUnreadableProperties(t *testing.T) {
	for text, want := range map[string]string{
		"\nlog.dirs=C:\\users": `log.dirs (f line 2) has \u without four hexadecimal digits`,
		"log.dirs=\\u12":       "four hexadecimal digits",
		"log.dirs=gr\xfcn":     "log.dirs (f line 1) has a character in another encoding",
		"a\x00=\x001\x00":      "f is not a text file",
	} {
		_, err := parseProperties("f", []byte(text))
		require.ErrorContains(t, err, want)
	}
	path := filepath.Join(t.TempDir(), "server.properties")
	_, err := ReadFile(path)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile(path, make([]byte, maxFileBytes+1), 0o600))
	_, err = ReadFile(path)
	require.ErrorContains(t, err, "too large")
}

func TestFromEnvironment(t *testing.T) {
	settings, err := NewEnvironment([]string{
		"KAFKA_CFG_NODE_ID=3", "KAFKA_NODE_ID=2", "KAFKA_A_B__C___D=x=y", "CLUSTER_ID=abc",
		"PATH=/bin", "KAFKA_=1", "KAFKA_BROKER_RACK=", "KAFKA_HOME=/opt", "KAFKA_OPTS=-Da", "KAFKA_HEAP_OPTS=-Xmx1G",
		"KAFKA_LOG4J_ROOT_LOGLEVEL=WARN", "KAFKA_JMX_PORT=1", "KAFKA_VERSION=4", "KAFKA_PORT=tcp://10.0.0.1:9092",
		"KAFKA_PORT_9092_TCP_ADDR=10.0.0.1", "KAFKA_UI_SERVICE_HOST=10.0.0.2", "KAFKA_BOOTSTRAP_SERVERS=b:1",
	}).settings()
	require.NoError(t, err)
	require.Equal(t, []Entry{
		{"cluster.id", "abc", "CLUSTER_ID"},
		{"a.b_c-d", "x=y", "KAFKA_A_B__C___D"},
		{"node.id", "2", "KAFKA_NODE_ID"},
		{"node.id", "3", "KAFKA_CFG_NODE_ID"},
	}, settings)
}

func TestEverySettingHasAVariable(t *testing.T) {
	for _, d := range brokerSettings.all {
		name, ok := Environment{"KAFKA_ZOOKEEPER_CONNECT": "zk"}.settingOf("KAFKA_" + strings.ToUpper(strings.ReplaceAll(d.name, ".", "_")))
		require.True(t, ok, d.name)
		require.Equal(t, d.name, name)
	}
}

// Whatever a file holds, the outcome is settings that can be described, or a few lines.
func FuzzPropertiesFile(f *testing.F) {
	f.Add(stockFile)
	f.Add("listeners=A://[::1]:0,\\\n B://:1\ncontroller.quorum.voters=1@h:1\nlog.cleaner.min.cleanable.ratio:1e-9d\nx\\u000a y")
	f.Fuzz(func(t *testing.T, text string) {
		values, notices, err := loadText(text)
		if err != nil {
			require.LessOrEqual(t, strings.Count(err.Error(), "\n"), maxFaults+2)
			return
		}
		for _, notice := range notices {
			require.NotContains(t, notice.Text, "\n")
		}
		require.NotEmpty(t, values.Describe())
		require.NotEmpty(t, values.Topic(nil).Describe())
		require.Positive(t, len(values.Voters())+len(values.BootstrapControllers()))
		require.NotEmpty(t, values.Dirs())
	})
}
