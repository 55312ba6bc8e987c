apiVersion: v1
kind: Service
metadata:
  {{- include "decant.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.serviceType }}
  selector:
    {{- include "decant.selector" . | nindent 4 }}
  # Clients that discover brokers are told the instance's own port, so the Service uses the same numbers.
  ports:
    {{- range $name, $port := .Values.ports }}
    {{- if $port }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
    {{- end }}
