#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/bench/machine.h"
#include "assay/io/template.h"
#include "assay/package/parts.h"

// Manifests. The name is a DNS label, and every string is written as JSON, which YAML reads.
namespace assay::package {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr int64_t kRoomForRequests = 1024;  // MiB, for uploads, their parsing, the queue and the answers
constexpr int kImageUser = 65532;
constexpr int kTritonUser = 1000;  // Triton's image has this user, and KServe's runtime runs as it.

// The server fits its threads to the CPU limit.
constexpr auto kContainerLimits = R"(resources:  # {{ source_of_needs }}
  requests: {cpu: {{ millicores }}m, memory: {{ mebibytes }}Mi}
  limits:
    cpu: "{{ most_cores }}"
    memory: {{ most_mebibytes }}Mi
{% for resource, amount in resources %}
    {{ json(resource) }}: {{ json(amount) }}
{% endfor %}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ user }}
  runAsGroup: {{ user }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
{% for device in devices %}
  - {name: device-{{ loop.index }}, mountPath: {{ json(device) }} }
{% endfor %}
)";

// Unless it is told, KServe takes a container of the user's own to speak version 1 of the protocol.
constexpr auto kContainer = R"(image: {{ json(image) }}
ports:
  - {containerPort: 8000, protocol: TCP}
env:
{% if target == "kserve" %}
  - {name: PROTOCOL, value: v2}
{% endif %}
  - name: ASSAY_TOKEN  # With such a secret, requests must bear its token.
    valueFrom:
      secretKeyRef: {name: {{ name }}-token, key: token, optional: true}
startupProbe:
  httpGet: {path: /v2/health/ready, port: 8000}
  periodSeconds: {{ probe_seconds }}
  failureThreshold: {{ startup_probes }}
readinessProbe:
  httpGet: {path: /v2/health/ready, port: 8000}
  periodSeconds: 5
livenessProbe:
  httpGet: {path: /v2/health/live, port: 8000}
  periodSeconds: 10
  timeoutSeconds: 5
{{ limits }})";

// The node's label is only preferred: not every cluster sets it, and the resource alone finds a node with the device.
// Knative refuses a pod with an affinity, a toleration or a hostPath unless its administrator has allowed them.
constexpr auto kPlacement = R"(automountServiceAccountToken: false
{% if not is_on_knative %}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/arch, operator: In, values: [{{ architecture }}]}
{% if node_label != "" %}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: {{ node_label }}, operator: In, values: ["true"]}
{% endif %}
{% if device_resource != "" %}
tolerations:
  - {key: {{ device_resource }}, operator: Exists, effect: NoSchedule}
{% endif %}
{% endif %}
volumes:
  - {name: tmp, emptyDir: {}}
{% for device in devices %}
  - {name: device-{{ loop.index }}, hostPath: {path: {{ json(device) }} } }
{% endfor %}
)";

// Endpoints learn of a pod's end a moment after it, so it pauses before it drains.
constexpr auto kDeployment = R"(apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ json(name) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ json(name) }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ json(name) }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      terminationGracePeriodSeconds: 35
{{ indent(placement, 6) }}
      containers:
        - name: server
{{ indent(container, 10) }}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ json(name) }}
spec:
  selector:
    app.kubernetes.io/name: {{ json(name) }}
  ports:
    - {name: http, port: 8000, targetPort: 8000}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ json(name) }}
spec:
  scaleTargetRef: {name: {{ json(name) }}, apiVersion: apps/v1, kind: Deployment}
  minReplicas: {{ min_replicas }}
  maxReplicas: {{ max_replicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
)";

// KServe's own tag of Triton is 23.05, which loads few of today's models. Newer KServe calls RawDeployment Standard,
// and takes both words.
constexpr auto kInferenceService = R"(apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: {{ json(name) }}
{% if not is_on_knative %}
  annotations:
    serving.kserve.io/deploymentMode: RawDeployment  # Knative mounts no device of the node.
{% endif %}
spec:
  predictor:
    minReplicas: {{ min_replicas }}
    maxReplicas: {{ max_replicas }}
{{ indent(placement, 4) }}
{% if storage_uri == "" %}
    containers:
      - name: kserve-container
{{ indent(container, 8) }}
{% else %}
    model:
      modelFormat: {name: triton}
      runtime: kserve-tritonserver
      runtimeVersion: {{ triton_release }}-py3
      protocolVersion: v2
      storageUri: {{ json(storage_uri) }}
{{ indent(limits, 6) }}
{% endif %}
)";

Device device_of(const Draft& draft) { return device_for(engines::Spec::parse(draft.report.spec)); }

// A feature of the CPU that the measured speed rests on, as Node Feature Discovery names it.
std::string feature_wanted(const Draft& draft) {
  if (!draft.report.needs.is_measured || !device_of(draft).resource.empty()) return {};
  const auto has = [machine = bench::machine_of(bench::read_own_system)](const char* feature) {
    return std::ranges::contains(machine.features, feature);
  };
  const bool is_quantized = std::ranges::any_of(draft.work.model.graph->nodes(), [](const Node* node) {
    return node->op_type.ends_with("QuantizeLinear") || node->op_type.starts_with("QLinear");
  });
  if (draft.report.engine.profile.name == "bfloat16" && has("avx512_bf16")) return "AVX512BF16";
  return is_quantized && has("avx512_vnni") ? "AVX512VNNI" : "";
}

io::Json manifest_data(const Draft& draft) {
  constexpr int kProbeSeconds = 2;
  const auto rounded_up = [](double amount) { return std::llround(std::ceil(amount)); };
  const Options& options = draft.options;
  const Needs& needs = draft.report.needs;
  const int64_t millicores = 100 * std::max<int64_t>(rounded_up(10 * needs.cores), 1);
  const int64_t mebibytes = rounded_up(needs.memory_bytes / kMebibyte);
  const Device device = device_of(draft);
  std::map<std::string, std::string> resources;
  if (!device.resource.empty()) resources[device.resource] = "1";
  for (const std::string& resource : options.resources) {
    const std::vector<std::string> parts = split(resource, '=');
    resources[parts.at(0)] = parts.size() > 1 ? parts[1] : "1";
  }
  const std::string feature = feature_wanted(draft);
  utsname system{};
  ::uname(&system);

  io::Json data{{"name", draft.report.name},
                {"target", options.target},
                {"image", options.image},
                {"storage_uri", options.storage_uri},
                {"triton_release", options.triton_release},
                {"is_on_knative", options.target == "kserve" && options.devices.empty()},
                {"user", is_for_triton(options) ? kTritonUser : kImageUser},
                {"min_replicas", options.min_replicas},
                {"max_replicas", options.max_replicas},
                {"source_of_needs", needs.is_measured ? "measured" : "not measured on this engine"},
                {"millicores", millicores},
                {"most_cores", (millicores + 999) / 1000},
                {"mebibytes", mebibytes},
                {"most_mebibytes", (2 * mebibytes) + kRoomForRequests},
                {"resources", resources},
                {"devices", options.devices},
                {"device_resource", device.resource},
                {"node_label", feature.empty() ? device.label : "feature.node.kubernetes.io/cpu-cpuid." + feature},
                {"architecture", std::string_view(system.machine) == "aarch64" ? "arm64" : "amd64"},
                {"probe_seconds", kProbeSeconds},
                {"startup_probes", rounded_up((60 + (10 * needs.start_seconds)) / kProbeSeconds)}};
  data["limits"] = io::render_text(kContainerLimits, data);
  data["container"] = io::render_text(kContainer, data);
  data["placement"] = io::render_text(kPlacement, data);
  return data;
}

}  // namespace

void write_deployment(const Draft& draft) {
  draft.write("kubernetes.yaml", io::render_text(kDeployment, manifest_data(draft)));
}

void write_inference_service(const Draft& draft) {
  draft.write("inference-service.yaml", io::render_text(kInferenceService, manifest_data(draft)));
}

}  // namespace assay::package
