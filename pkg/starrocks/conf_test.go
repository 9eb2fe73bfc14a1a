package starrocks

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock-project/paddock/events"
)

func feConf(config map[string]string, memory string) (Conf, *events.Error) {
	return NewConf(&events.StarRocksConfig{FE: &events.ComponentConfig{
		Config: config, Resources: &events.Resources{Limits: map[string]string{"memory": memory}},
	}}, events.FE)
}

func TestConfMergesOverTheDefaults(t *testing.T) {
	conf, invalid := feConf(map[string]string{"query_port": " 9131 ", "ldap_base": `dc=a\`}, "4Gi")
	require.Nil(t, invalid)
	assert.Equal(t, int32(9131), conf.Ports[QueryPort])
	assert.Equal(t, `JAVA_OPTS = '-Xmx3072m -Dlog4j2.formatMsgNoLookups=true -XX:+UseG1GC'
JAVA_OPTS_FOR_JDK_11 = '-Xmx3072m -Dlog4j2.formatMsgNoLookups=true -XX:+UseG1GC'
default_replication_num = 1
drop_backend_after_decommission = false
edit_log_port = 9010
http_port = 8030
ldap_base = dc=a\\
query_port = 9131
rpc_port = 9020
sys_log_level = INFO
`, conf.WithDefault(DefaultReplication, "1").WithDefault("sys_log_level", "WARN").Text())
	assert.False(t, conf.Has(DefaultReplication))
}

func TestConfGivesTheJVMOneHeapSize(t *testing.T) {
	for _, c := range []struct{ options, memory, want string }{
		{"-Da=b", "16Gi", "-Xmx12288m -Da=b"},
		{`"-Xmx2g -Da=b"`, "16Gi", "-Xmx2g -Da=b"},
		{"-Da=b", "", "-XX:MaxRAMPercentage=50 -Da=b"},
	} {
		conf, invalid := feConf(map[string]string{javaOptions: c.options}, c.memory)
		require.Nil(t, invalid)
		assert.Contains(t, conf.Text(), "JAVA_OPTS = '"+c.want+"'\n")
	}
}

func TestConfValuesStayTextInTheStartScripts(t *testing.T) {
	const value = `a'b "c" $(echo x) ` + "`echo y`" + ` \d; echo z`
	conf, invalid := feConf(map[string]string{"A": value}, "")
	require.Nil(t, invalid)
	shell := exec.CommandContext(t.Context(), "bash", "-c", `read line; eval "printf %s ${line#A = }"`)
	shell.Stdin = strings.NewReader(conf.Text())
	out, err := shell.Output()
	require.NoError(t, err)
	assert.Equal(t, value, string(out))
}

func TestConfRefusals(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"a", "1\nmeta_dir = /tmp", "one line"},
		{"a b", "1", "a key is made of"},
		{"drop_backend_after_decommission", "true", "cannot be set"},
		{"http_port", "70000", "not a port number"},
		{"http_port", "9030", "http_port and query_port are both 9030"},
		{"note", "see query_port", "cannot contain query_port"},
	} {
		_, invalid := feConf(map[string]string{c.key: c.value}, "")
		require.NotNil(t, invalid, c.key)
		assert.Contains(t, invalid.Message, c.want)
	}
	_, invalid := feConf(nil, "16Mi")
	require.NotNil(t, invalid)
	assert.Equal(t, "starRocksConfig.fe.resources.limits.memory", invalid.Details.Field)
}
