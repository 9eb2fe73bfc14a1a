# A job for the lab's Spark image. It prints "answer: 499999500000".
type: Java
mainClass: Query
mainApplicationFile: local:///opt/query.jar
arguments: [select sum(id) from range(1000000)]
driver: {coreRequest: 100m, memory: 512m}
executor: {coreRequest: 100m, memory: 512m, instances: 1}
