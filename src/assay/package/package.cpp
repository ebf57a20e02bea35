#include "assay/package/package.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/written.h"
#include "assay/io/json.h"
#include "assay/package/parts.h"
#include "assay/serve/batching.h"
#include "assay/serve/signature.h"

namespace assay::package {
namespace {

constexpr std::array kTargets{"triton", "kserve", "k8s", "docker"};
constexpr size_t kLongestName = 40;  // KServe adds suffixes, and a DNS label holds 63 characters.

std::string dns_label_from(std::string_view untrusted) {
  std::string label;
  for (const char c : lowercase(untrusted)) {
    const bool is_kept = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_kept || (!label.empty() && !label.ends_with('-'))) label += is_kept ? c : '-';
  }
  if (label.empty() || label[0] < 'a') label.insert(0, "model-");
  label.resize(std::min(label.size(), kLongestName));
  return label.ends_with('-') ? label.substr(0, label.size() - 1) : label;
}

void take_advice(Options& options) {
  if (!options.engine.empty()) bad_input("give --engine or --advice, not both");
  const std::string help = "write one with `assay advise MODEL --json-file advice.json`";
  io::read_json_file(options.advice, "report of `assay advise`", help, [&](const io::Json& json) {
    const io::Json& best = json.at("best");
    if (best.is_null()) bad_input("{} advises no engine", options.advice.string());
    options.engine = best.at("spec");
    const io::Json needs = best.value("repaired_for", io::Json());
    if (!needs.is_null() && json.value("model", Path()).filename() == options.model.filename()) {
      throw Error(Cause::kBadInput, text("{} advises its engine only for a repaired model", options.advice.string()),
                  text("package the model that `assay repair --engine {}` writes", needs.get<std::string>()));
    }
    if (best.at("run").is_null()) return;
    if (options.instances == 0) options.instances = best["run"].at("streams");
    if (options.max_batch == 0 && best["run"].at("batch").get<int64_t>() > 1) options.max_batch = best["run"]["batch"];
  });
}

Options resolve_options(Options options) {
  if (options.target.empty()) bad_input("say what it is for: --for is triton, kserve, k8s or docker");
  choice_among("--for", options.target, {kTargets.begin(), kTargets.end()});
  if (!options.advice.empty()) take_advice(options);
  if (options.engine.empty()) options.engine = engines::default_engine().name;
  const engines::Spec spec = engines::Spec::parse(options.engine);
  engines::require_fit_for(engines::Purpose::kPackage, spec);
  if (spec.options.contains("host")) bad_input("a package runs its engine itself, so that cannot be on another host");
  if (!options.storage_uri.empty() && options.target != "kserve") bad_input("--storage-uri is for --for kserve");
  if (is_for_triton(options)) {
    triton_backend_of(spec);
    options.triton_release = triton_release_for(options.triton_release);
  } else if (!options.triton_release.empty()) {
    bad_input("--triton-release is for --for triton, and for --for kserve with --storage-uri");
  }
  if (!options.name.empty() && options.name != dns_label_from(options.name)) {
    throw Error(Cause::kBadInput, text("\"{}\" cannot be a name in Kubernetes", options.name),
                text("take lower-case letters, digits and hyphens, as in {}", dns_label_from(options.name)));
  }
  if (options.name.empty()) options.name = dns_label_from(options.model.stem().string());
  if (options.image.empty()) options.image = options.name + ":1";
  if (options.output.empty()) options.output = text("{}-{}", options.name, options.target);
  options.instances = std::max<uint64_t>(options.instances, 1);
  if (options.instances > 256) bad_input("--instances may be at most 256");
  const uint64_t least = options.target == "kserve" ? 0 : 1;
  if (options.min_replicas < least || options.max_replicas < std::max<uint64_t>(options.min_replicas, 1) ||
      options.max_replicas > INT32_MAX)
    bad_input("--min-replicas must be at least {}, and --max-replicas at least 1 and that", least);
  if (options.min_replicas == 0 && !options.devices.empty())
    bad_input("--min-replicas 0 needs Knative, which cannot mount a --device; ask for the device with --resource");
  for (const std::string& device : options.devices) {
    if (!device.starts_with("/dev/")) bad_input("--device is a path under /dev, not \"{}\"", device);
  }
  for (const std::string& resource : options.resources) {
    const std::vector<std::string> parts = split(resource, '=');
    if (!resource.contains('/') || parts.size() > 2 || (parts.size() == 2 && !parse_unsigned(parts[1])))
      bad_input("--resource is written as vendor.com/npu=1, not \"{}\"", resource);
  }
  return options;
}

// Returns the model's path within the package.
std::string write_for_target(const Draft& draft) {
  const Options& options = draft.options;
  std::vector<std::string>& steps = draft.report.steps;
  std::string model = is_for_triton(options) ? write_triton_repository(draft) : write_image(draft);
  std::string url = "http://localhost:8000";
  if (options.target == "triton") {
    steps.push_back(text("tritonserver --model-repository \"$PWD/models\" &  # release {}", options.triton_release));
  } else if (options.target == "docker") {
    std::string flags = device_for(engines::Spec::parse(options.engine)).docker_flags;
    for (const std::string& device : options.devices) flags += " --device " + shell_quoted(device);
    steps.push_back(
        text("docker run -d --read-only --tmpfs /tmp:exec --cap-drop ALL --security-opt no-new-privileges "
             "-p 127.0.0.1:8000:8000 {}{}{}",
             trim(flags), flags.empty() ? "" : " ", shell_quoted(options.image)));
  } else {
    steps.push_back(is_for_triton(options) ? text("# copy what models/ holds to {}", printable(options.storage_uri))
                                           : "docker push " + shell_quoted(options.image));
    if (options.target == "k8s") {
      write_deployment(draft);
      steps.emplace_back("kubectl apply -f kubernetes.yaml");
      steps.push_back(text("kubectl port-forward service/{} 8000 &", options.name));
    } else {
      write_inference_service(draft);
      steps.emplace_back("kubectl apply -f inference-service.yaml");
      url = text("\"$(kubectl get inferenceservice {} -o jsonpath='{{.status.url}}')\"", options.name);
    }
  }
  steps.push_back("sh smoke/test.sh " + url);
  return model;
}

}  // namespace

Report package(const Options& given) {
  const Options options = resolve_options(given);
  std::shared_ptr<const bench::Workload> work = serve::trial_workload(options.model, options.inputs);
  within(options.model.string(), [&] { return serve::Signature(work->model); });
  if (work->feeds.size() < work->model.graph->required_inputs().size())
    throw Error(Cause::kBadInput, work->notes.at(0).message, "give a sample with --inputs");
  if (is_for_triton(options)) work = fit_to_triton_release(work, options);
  OutputFolder folder(options.output, OutputFolder::Kind::kPackage);

  // A TensorRT plan for Triton is built for a range of batch sizes, whereas `serve` would build one for each size.
  const engines::Spec spec = engines::Spec::parse(options.engine);
  const bool has_range = is_for_triton(options) && !spec.options.contains("model");
  Report report{.name = options.name,
                .target = options.target,
                .spec = options.engine,
                .engine = {.name = spec.name},
                .instances = static_cast<int64_t>(options.instances),
                .max_batch = serve::most_rows_for(options.max_batch, !has_range && serve::prefers_one_size(spec))};
  if (is_for_triton(options) && report.max_batch > 1) {
    report.why_unbatched = triton_backend_of(spec).why_no_batches;
    if (!report.why_unbatched.empty()) report.max_batch = 1;
  }
  std::vector<Tensor> outputs = run_trial(options, work, report);
  if (report.check == bench::Check::kWrong) return report;
  if (report.max_batch > 1) report.max_batch = std::max(report.max_batch, serve::rows_in(work->feeds));

  const bench::Workload served = is_for_triton(options) ? with_triton_ports(*work, report, outputs) : *work;
  const Draft draft{options, served, report, folder};
  write_smoke_test(draft, write_for_target(draft), outputs);
  draft.write("README.md", text("# {}\n\nWritten by `assay package --for {}`. In this folder:\n\n```sh\n{}\n```\n",
                                report.name, report.target, join(report.steps, "\n")));
  folder.commit();
  report.folder = options.output;
  return report;
}

}  // namespace assay::package
