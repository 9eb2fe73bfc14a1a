type: Scala
image: registry.example/spark:4.0.1
mainClass: example.WordCount
mainApplicationFile: local:///opt/jobs/word-count.jar
sparkVersion: 4.0.1
driver: {cores: 1, memory: 512m}
executor: {instances: 1, cores: 1, memory: 512m}
dynamicAllocation: {enabled: true, initialExecutors: 2, minExecutors: 1, maxExecutors: 5}
