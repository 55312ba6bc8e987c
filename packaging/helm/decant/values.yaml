# Required: an image that you have built from packaging/Dockerfile and pushed, with its tag.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required: Pinot's controller, such as http://pinot-controller:9000.
controller: ""
# Required: Pinot's ZooKeeper, such as pinot-zookeeper:2181, with Pinot's chroot if it has one.
# The instances keep their catalog of views there, so they need no volume.
zookeeper: ""

replicas: 2
# How many instances a node drain may stop at once.
maxUnavailable: 1

# Any other flags of decant serve, without their dashes. A list repeats its flag.
#   flags:
#     verify: 0.01
#     broker: [http://broker-0:8099, http://broker-1:8099]
flags: {}

# The flags that name a file, each with the Secret and the key that hold it.
#   secretFiles:
#     pinot-credentials: {name: pinot-login, key: login}
#     tls-cert: {name: decant-tls, key: tls.crt}
#     tls-key: {name: decant-tls, key: tls.key}
secretFiles: {}

# The ports of the Service, and of each instance. With grpc at 0, gRPC is not served.
ports:
  query: 8199
  admin: 9199
  grpc: 0
serviceType: ClusterIP

# These suit the default of the flag memory. See docs/deployment.md before you raise that.
resources:
  requests: {cpu: 1, memory: 2Gi}
  limits: {memory: 2Gi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
