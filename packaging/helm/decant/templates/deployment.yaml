apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "decant.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "decant.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "decant.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # Service links are variables such as DECANT_PORT, and Decant reads its flags from such names.
      enableServiceLinks: false
      # Decant lets requests finish for up to 15 s, after the pause below.
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "decant.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: decant
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            {{- include "decant.args" . | nindent 12 }}
          ports:
            {{- range $name, $port := .Values.ports }}
            {{- if $port }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
            {{- end }}
          # A restart would not bring back a Pinot that is down, so this asks only that Decant listens.
          livenessProbe:
            tcpSocket: {port: query}
          readinessProbe:
            periodSeconds: 2
            timeoutSeconds: 2
            {{- if hasKey .Values.secretFiles "tls-client-ca" }}
            # The kubelet has no certificate to show.
            tcpSocket: {port: query}
            {{- else }}
            httpGet:
              path: /health
              port: query
              scheme: {{ hasKey .Values.secretFiles "tls-cert" | ternary "HTTPS" "HTTP" }}
            {{- end }}
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # The Service stops sending new connections during this pause.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if .Values.secretFiles }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- if .Values.secretFiles }}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              {{- range $flag, $secret := .Values.secretFiles }}
              - secret:
                  name: {{ $secret.name | quote }}
                  items:
                    - {key: {{ $secret.key | quote }}, path: {{ $flag | quote }}}
              {{- end }}
        {{- end }}
