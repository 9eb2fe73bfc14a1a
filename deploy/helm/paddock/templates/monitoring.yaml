{{- $labels := .Values.monitoring.labels }}
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: paddock}
  ports: [{name: admin, port: 9090, targetPort: admin}]
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "paddock.metadata" (list . "metrics") | fromYaml | merge (dict "labels" (deepCopy $labels)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "paddock.selector" "metrics" | nindent 6 }}
  endpoints: [{port: admin}]
{{- end }}
{{- if .Values.monitoring.alertRules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "paddock.metadata" (list . "alerts") | fromYaml | merge (dict "labels" (deepCopy $labels)) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
