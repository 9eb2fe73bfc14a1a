tokens:
  - name: admin
    secrets: [{env: ADMIN_TOKEN}]
    requests: ["*", "node.*"]
    clusters: ["*"]
