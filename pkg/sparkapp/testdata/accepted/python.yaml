type: Python
pythonVersion: "3"
mode: cluster
image: registry.example/spark:4.0.1
mainApplicationFile: local:///opt/jobs/report.py
sparkVersion: 4.0.1
deps:
  pyFiles: [local:///opt/jobs/lib.zip]
sparkConf:
  spark.sql.shuffle.partitions: 8
  spark.sql.adaptive.enabled: true
hadoopConf:
  fs.s3a.path.style.access: true
driver:
  cores: 1
  memory: 512m
  env: [{name: REGION, value: north}]
executor:
  instances: 1
  cores: 1
  memory: 512m
  env: [{name: REGION, value: north}]
