#!/bin/sh
# The stand-in's fe_entrypoint.sh and be_entrypoint.sh. Like the official ones,
# they take the FEs' Service as their argument, and register with the mysql client.
set -u
service=$1
role=$(basename "$0" _entrypoint.sh)
POD_FQDN=$(hostname -i)
if [ "${HOST_TYPE:-IP}" = FQDN ]; then POD_FQDN=$(hostname -f); fi
export POD_FQDN

sql() { mysql --connect-timeout 2 -h "$service" -P "${FE_QUERY_PORT:-9030}" -u root --skip-column-names --batch -e "$1"; }

if [ "$role" = be ]; then
	port=$(sed -n 's/^heartbeat_service_port = //p' "$CONFIGMAP_MOUNT_PATH/be.conf")
	until sql "ALTER SYSTEM ADD BACKEND \"$POD_FQDN:$port\""; sql "SHOW BACKENDS" | grep -q -F "$POD_FQDN"; do sleep 1; done
fi
exec /opt/starrocks/server "$role"
