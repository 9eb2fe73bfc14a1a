# A job for the sandbox, where only the spark.sandbox settings have any effect on what it does.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
spec:
  type: Python
  sparkVersion: 4.0.0
  image: spark:4.0.0
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver: {cores: 1, memory: 1g}
  executor: {instances: 2, cores: 1, memory: 1g}
  sparkConf:
    spark.sandbox.runSeconds: "3"
    spark.sandbox.exitCode: "0"
