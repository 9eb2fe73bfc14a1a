{{/* natsServer takes nats.bundled, and gives what a bundled server has besides deploy/nats. */}}
{{- define "paddock.natsServer" -}}
{{- $tls := "tls {cert_file: /etc/nats/tls.crt, key_file: /etc/nats/tls.key, ca_file: /etc/nats/ca.crt}" -}}
include ./nats.conf
server_name: $POD_NAME
{{- if .tlsSecret }}
{{ $tls }}
{{- end }}
{{- if gt (int .replicas) 1 }}
cluster {
  name: paddock
  port: 6222
  no_advertise: true
  authorization {user: route, password: $ROUTE_PASSWORD}
  routes: [$ROUTE_0, $ROUTE_1, $ROUTE_2]
  {{- if .tlsSecret }}
  {{ $tls }}
  {{- end }}
}
{{- end }}
{{ end }}
