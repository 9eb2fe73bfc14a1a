{{- if (include "paddock.services" . | fromYaml).gateway }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" (list . "gateway") | nindent 2 }}
data:
  gateway.yaml: |
    {{- toYaml .Values.gateway.config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.gateway.service.annotations }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "paddock.selector" "gateway" | nindent 4 }}
  ports: [{name: http, port: {{ .Values.gateway.service.port }}, targetPort: http}]
{{- if not .Values.gateway.existingSecret }}
---
{{ include "paddock.generatedSecret" (list . "gateway" (list "admin-token")) }}
{{- end }}
{{- end }}
