{{- if .Values.admissionPolicies }}
{{ .Files.Get "files/admission.yaml" | replace "app.kubernetes.io/managed-by: paddock" "app.kubernetes.io/name: paddock" }}
{{- end }}
