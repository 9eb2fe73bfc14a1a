# Runs the jar of each release of example/reports on the Spark cluster etl.
hooks:
  - name: github
    verify: github
    secrets: [{env: GITHUB_HOOK_SECRET}]
    request: job.spark
    clusters: [spark/etl]
    when: >
      has(body.release) && body.action == "published" && !body.release.prerelease &&
      body.repository.full_name == "example/reports"
    # GitHub signs the body alone, so an id from a header would let a copy run again.
    id: body.release.id
    data: |
      {
        "clusterName": "etl",
        "labels": {"release-id": string(body.release.id)},
        "sparkApplicationSpec": {
          "type": "Scala",
          "mainClass": "com.example.Reports",
          "mainApplicationFile": body.repository.html_url + "/releases/download/" + body.release.tag_name + "/reports.jar",
          "arguments": [body.release.tag_name]
        }
      }
