#include <sys/utsname.h>

#include <algorithm>
#include <cmath>

#include "assay/bench/machine.h"
#include "assay/io/inference_protocol.h"
#include "assay/package/parts.h"

// Manifests. The name is a DNS label, and every string is written as JSON, which YAML reads.
namespace assay::package {
namespace {

using io::json_string;

constexpr double kMebibyte = 1 << 20;
constexpr double kRoomForRequests = 1024;  // MiB, for uploads, their parsing, the queue and the answers

std::string indented(const std::string& lines, size_t spaces) {
  std::string out;
  for (const std::string& line : split(lines, '\n')) out += line.empty() ? "" : std::string(spaces, ' ') + line + '\n';
  return out;
}

Device device_of(const Draft& draft) { return device_for(engines::Spec::parse(draft.report.spec)); }

// The server fits its threads to the CPU limit.
std::string resources(const Draft& draft) {
  const Needs& needs = draft.report.needs;
  const double cores = std::max(std::ceil(10 * needs.cores) / 10, 0.1);
  const double mebibytes = std::ceil(needs.memory_bytes / kMebibyte);
  std::string lines = text(
      "resources:  # {}\n"
      "  requests: {{cpu: {:.0f}m, memory: {:.0f}Mi}}\n"
      "  limits:\n"
      "    cpu: \"{:.0f}\"\n"
      "    memory: {:.0f}Mi\n",
      needs.is_measured ? "measured" : "not measured on this engine", 1000 * cores, mebibytes, std::ceil(cores),
      (2 * mebibytes) + kRoomForRequests);
  std::map<std::string, std::string> devices;
  if (const std::string resource = device_of(draft).resource; !resource.empty()) devices[resource] = "1";
  for (const std::string& resource : draft.options.resources) {
    const std::vector<std::string> parts = split(resource, '=');
    devices[parts.at(0)] = parts.size() > 1 ? parts[1] : "1";
  }
  for (const auto& [name, amount] : devices) lines += text("    {}: {}\n", json_string(name), json_string(amount));
  return lines;
}

constexpr auto kUnprivileged = R"(securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
)";

std::string mounts(const Draft& draft) {
  std::string lines = "volumeMounts:\n  - {name: tmp, mountPath: /tmp}\n";
  for (size_t index = 0; const std::string& device : draft.options.devices)
    lines += text("  - {{name: device-{}, mountPath: {}}}\n", index++, json_string(device));
  return lines;
}

// Without its name. `variables` are lines of its environment.
std::string container(const Draft& draft, std::string_view variables = {}) {
  constexpr double kPeriod = 2;
  return text(R"(image: {}
ports:
  - {{containerPort: 8000, protocol: TCP}}
env:
{}  - name: ASSAY_TOKEN  # With such a secret, requests must bear its token.
    valueFrom:
      secretKeyRef: {{name: {}-token, key: token, optional: true}}
startupProbe:
  httpGet: {{path: /v2/health/ready, port: 8000}}
  periodSeconds: {}
  failureThreshold: {:.0f}
readinessProbe:
  httpGet: {{path: /v2/health/ready, port: 8000}}
  periodSeconds: 5
livenessProbe:
  httpGet: {{path: /v2/health/live, port: 8000}}
  periodSeconds: 10
  timeoutSeconds: 5
{}{}{})",
              json_string(draft.options.image), variables, draft.report.name, kPeriod,
              std::ceil((60 + (10 * draft.report.needs.start_seconds)) / kPeriod), resources(draft), kUnprivileged,
              mounts(draft));
}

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

std::string placement(const Draft& draft) {
  utsname system{};
  ::uname(&system);
  const Device device = device_of(draft);
  std::string lines = text(R"(automountServiceAccountToken: false
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {{key: kubernetes.io/arch, operator: In, values: [{}]}}
)",
                           std::string_view(system.machine) == "aarch64" ? "arm64" : "amd64");
  // Not every cluster sets these labels, and the resource alone finds a node with the device.
  const std::string feature = feature_wanted(draft);
  const std::string label = feature.empty() ? device.label : "feature.node.kubernetes.io/cpu-cpuid." + feature;
  if (!label.empty()) {
    lines += text(R"(    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {{key: {}, operator: In, values: ["true"]}}
)",
                  label);
  }
  if (!device.resource.empty())
    lines += text("tolerations:\n  - {{key: {}, operator: Exists, effect: NoSchedule}}\n", device.resource);
  lines += "volumes:\n  - {name: tmp, emptyDir: {}}\n";
  for (size_t index = 0; const std::string& path : draft.options.devices)
    lines += text("  - {{name: device-{}, hostPath: {{path: {}}}}}\n", index++, json_string(path));
  return lines;
}

}  // namespace

void write_deployment(const Draft& draft) {
  // Endpoints learn of a pod's end a moment after it, so it pauses before it drains.
  draft.write("kubernetes.yaml",
              text(R"(apiVersion: apps/v1
kind: Deployment
metadata:
  name: {0}
spec:
  selector:
    matchLabels: {{app.kubernetes.io/name: {0}}}
  template:
    metadata:
      labels: {{app.kubernetes.io/name: {0}}}
      annotations: {{prometheus.io/scrape: "true", prometheus.io/port: "8000"}}
    spec:
      terminationGracePeriodSeconds: 35
{1}      containers:
        - name: server
{2}          lifecycle:
            preStop:
              exec: {{command: [sleep, "5"]}}
---
apiVersion: v1
kind: Service
metadata:
  name: {0}
spec:
  selector: {{app.kubernetes.io/name: {0}}}
  ports:
    - {{name: http, port: 8000, targetPort: 8000}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {0}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {0}}}
  minReplicas: {3}
  maxReplicas: {4}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {{type: Utilization, averageUtilization: 70}}
)",
                   json_string(draft.report.name), indented(placement(draft), 6), indented(container(draft), 10),
                   draft.options.min_replicas, draft.options.max_replicas));
}

void write_inference_service(const Draft& draft) {
  // KServe takes a container of the user's own to speak version 1.
  constexpr auto kProtocol = "  - {name: PROTOCOL, value: v2}\n";
  const std::string& storage = draft.options.storage_uri;
  const std::string server =
      storage.empty()
          ? "containers:\n  - name: kserve-container\n" + indented(container(draft, kProtocol), 4)
          : text(
                "model:\n  modelFormat: {{name: triton}}\n  runtime: kserve-tritonserver\n  protocolVersion: v2\n"
                "  storageUri: {}\n{}",
                json_string(storage), indented(resources(draft) + kUnprivileged + mounts(draft), 2));
  draft.write("inference-service.yaml", text(R"(apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: {}
spec:
  predictor:
    minReplicas: {}
    maxReplicas: {}
{})",
                                             json_string(draft.report.name), draft.options.min_replicas,
                                             draft.options.max_replicas, indented(placement(draft) + server, 4)));
}

}  // namespace assay::package
