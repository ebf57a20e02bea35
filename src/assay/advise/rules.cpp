// Advice for hardware that is not here.
#include <algorithm>
#include <array>

#include "assay/advise/advise.h"
#include "assay/io/config.h"
#include "assay/ir/functions.h"
#include "assay/lint/lint.h"

namespace assay::advise {
namespace {

constexpr double kTight = 10, kLoose = 100;  // p99, in milliseconds

struct Hardware {
  std::string_view name;
  std::string_view ort;     // how ONNX Runtime runs there
  std::string_view vendor;  // the other engine that does
  std::string_view why;     // for that engine, if it is the usual choice
};

constexpr auto kHardware = std::to_array<Hardware>({
    {"nvidia-gpu", "ort:provider=cuda", "tensorrt",
     "TensorRT is NVIDIA's own engine, and tunes its kernels for the very GPU"},
    {"jetson", "ort:provider=cuda", "tensorrt",
     "TensorRT comes with JetPack and can use the DLA; build its plan on the device, whose TensorRT may be older than "
     "assay's newest table"},
    {"intel-cpu", "ort", "openvino", "OpenVINO is Intel's own engine, and uses its AMX, VNNI and bfloat16 units"},
    {"arm", "ort", "openvino", ""},
    {"mixed", "ort", "", ""},
});

std::vector<std::string> custom_operators(const Model& model) {
  std::vector<std::string> found;
  const Model flat = inline_functions(model);
  for (const Node* node : all_nodes(*flat.graph)) {
    if (!canonical_domain(node->domain).empty() && !std::ranges::contains(found, node->op_name()))
      found.push_back(node->op_name());
  }
  return found;
}

// By lint's table, or by the engine itself if it is installed.
std::vector<std::string> obstacles(const Options& options, const std::string& engine) {
  const std::vector<std::string> rules{"unsupported-opset,unsupported-operator,unsupported-type,unsupported-form"};
  std::vector<std::string> messages;
  for (const Finding& finding :
       lint::lint({.model = options.model, .targets = {engine}, .selected = rules, .shapes = options.inputs.shapes})
           .findings) {
    if (finding.severity == Severity::kError && messages.size() < 3) messages.push_back(finding.message);
  }
  return messages;
}

std::string code_of(const std::string& spec, const Path& model) {
  const std::string path = io::quoted(model.string());
  if (spec == "tensorrt") {
    return text(
        "import assay\n\n# On the target GPU. This builds the plan, and verifies it.\nassay.convert({}, "
        "output=\"model.plan\")\n",
        path);
  }
  if (spec == "openvino")
    return text("import openvino\n\ncompiled = openvino.compile_model({}, \"CPU\")\noutputs = compiled(inputs)\n",
                path);
  return text(
      "import onnxruntime\n\nsession = onnxruntime.InferenceSession({}, "
      "providers=[{}\"CPUExecutionProvider\"])\noutputs = session.run(None, inputs)\n",
      path, spec == "ort" ? "" : "\"CUDAExecutionProvider\", ");
}

}  // namespace

void reason(const Options& options, const Model& model, Report& report) {
  std::vector<std::string> kinds;
  for (const Hardware& each : kHardware) kinds.emplace_back(each.name);
  const Hardware* hardware = &kHardware.at(choice_among("--hardware", options.hardware, kinds));
  const double p99 = report.goal.p99_ms;
  const bool is_tight = p99 > 0 && p99 < kTight;
  const std::vector<std::string> custom = custom_operators(model);

  Choice ort{std::string(hardware->ort)};
  if (!custom.empty())
    ort.reasons.push_back(
        text("it has operators outside the standard set ({}), which ONNX Runtime has or takes most easily",
             abridge(custom, 3)));
  if (hardware->name == "mixed")
    ort.reasons.emplace_back("one file and one API serve a mixed fleet, with a provider for each kind of device");
  if (hardware->name == "mixed" && is_tight)
    ort.reasons.emplace_back("for under 10 ms, give it the providers TensorRT on NVIDIA and OpenVINO on Intel");
  if (hardware->name == "arm") ort.reasons.emplace_back("ONNX Runtime has NEON kernels and small builds for Arm");
  if (p99 >= kLoose)
    ort.reasons.emplace_back("from 100 ms on ONNX Runtime is usually enough, and the least work to ship");
  const bool prefers_ort = !ort.reasons.empty();
  if (!prefers_ort) ort.reasons.emplace_back("it needs no build step, and takes more operators");

  Choice vendor{std::string(hardware->vendor)};
  vendor.reasons.emplace_back(hardware->why.empty() ? "it runs on Arm too, and is worth measuring there"
                                                    : hardware->why);
  if (report.kind == "transformer" && vendor.spec == "tensorrt")
    vendor.reasons.emplace_back("the model is a transformer, whose attention TensorRT fuses");
  if (is_tight) vendor.reasons.emplace_back("a goal under 10 ms favours an engine that is tuned for the hardware");

  for (Choice choice : prefers_ort ? std::array{ort, vendor} : std::array{vendor, ort}) {
    if (choice.spec.empty()) continue;
    std::vector<std::string> found = obstacles(options, engines::Spec::parse(choice.spec).name);
    // A library of the user's gives ONNX Runtime what it lacks.
    const auto is_custom = [&](const std::string& message) {
      return std::ranges::any_of(custom, [&](const std::string& op) { return message.contains(op); });
    };
    if (choice.spec == ort.spec && std::erase_if(found, is_custom) > 0)
      choice.reasons.emplace_back("register the library that has them, as with ort:extension=PATH");
    if (found.empty()) {
      report.ranked.push_back(std::move(choice));
    } else {
      report.dropped.push_back({choice.spec, found});
    }
  }
  if (report.ranked.empty()) {
    report.suggestions.emplace_back(
        "`assay lint --target ENGINE` says what each lacks; `assay optimize --target` and `assay convert --opset` may "
        "rewrite it");
    return;
  }
  report.code = code_of(report.ranked[0].spec, options.model);
  report.suggestions.emplace_back(
      "run `assay advise` on that hardware, or `assay bench --engine ort:host=NAME` from here, to measure it");
}

}  // namespace assay::advise
