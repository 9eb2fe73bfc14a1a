#!/bin/bash
# Starts a driver or an executor from the arguments and variables that Spark gives its pods.
[ -z "$SPARK_EXTRA_CLASSPATH" ] || extra=":$SPARK_EXTRA_CLASSPATH"
case $1 in
driver)
	exec /opt/spark/bin/spark-submit --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" --deploy-mode client "${@:2}"
	;;
executor)
	options=()
	for name in "${!SPARK_JAVA_OPT_@}"; do options+=("${!name}"); done
	exec java "${options[@]}" "-Xmx$SPARK_EXECUTOR_MEMORY" -cp "$SPARK_CONF_DIR:/opt/spark/jars/*$extra:$PWD" \
		org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend --driver-url "$SPARK_DRIVER_URL" \
		--executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" --app-id "$SPARK_APPLICATION_ID" \
		--hostname "$SPARK_EXECUTOR_POD_IP" --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" --podName "$SPARK_EXECUTOR_POD_NAME"
	;;
*) exec "$@" ;;
esac
