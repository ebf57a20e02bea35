#include "assay/compare/compare.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "assay/base/coverage.h"
#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/compare/picture.h"
#include "assay/engines/mapping.h"
#include "assay/interp/evaluate.h"
#include "assay/io/image_file.h"
#include "assay/io/model_file.h"
#include "assay/io/raw_file.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"

namespace assay::compare {
namespace {

constexpr Tolerance kStrict{.rtol = 1e-7, .atol = 1e-10};
constexpr Tolerance kLoose{.rtol = 1e-5, .atol = 1e-7};

constexpr std::array kModes{"strict", "loose", "statistical", "auto"};

// An operator whose name holds one of these is of that kind. Any other is arithmetic.
constexpr std::array kPoolingOrSampling{"Pool", "Resize", "Upsample", "GridSample", "RoiAlign"};
constexpr std::array kActivationOrNorm{"Norm",   "LRN",       "Softmax", "Softplus", "Softsign", "elu",
                                       "Elu",    "Sigmoid",   "Tanh",    "Swish",    "Mish",     "Erf",
                                       "Shrink", "Attention", "LSTM",    "GRU",      "RNN"};

// These keep each value of their input, and add none.
constexpr std::array kRearranging{"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"};

// The names that a folder's own mapping gives its files.
std::map<std::string, std::string> names_by_file(const Path& folder) {
  std::map<std::string, std::string> names;
  const Path mapping = engines::own_mapping(folder);
  if (mapping.empty()) return names;
  for (const auto& [name, form] : engines::Mapping::load(mapping).tensors) names[form.file] = name;
  return names;
}

// Adds to `unread` what a folder holds that may be tensors too, but not in a form that says their type and shape.
io::TensorSet load(const Path& path, std::vector<std::string>& unread) {
  io::TensorSet tensors;
  if (!is_folder(path)) {
    const std::vector<io::TensorSet> sets = io::load_results(path);
    for (size_t i = 0; i < sets.size(); ++i) {
      for (const auto& [name, tensor] : sets[i])
        tensors.push_back({sets.size() > 1 ? text("{} (run {})", name, i) : name, tensor});
    }
    return tensors;
  }
  const std::map<std::string, std::string> names = names_by_file(path);
  for (const Path& file : list_folder(path)) {
    if (is_folder(file) || io::is_raw_file(file)) unread.push_back(file);
    if (!io::is_tensor_file(file) || ending_of(file) == ".json" || is_folder(file)) continue;
    const bool holds_one = ending_of(file) == ".npy" || ending_of(file) == ".pb";
    const auto named = names.find(file.filename());
    const std::string stem = named != names.end() ? named->second : file.stem().string();
    for (const auto& [name, tensor] : load(file, unread))
      tensors.push_back({holds_one ? stem : text("{}/{}", stem, name), tensor});
  }
  std::set<std::string> seen;
  for (const NamedTensor& each : tensors) {
    if (!seen.insert(each.name).second) bad_input("{} has two files for the tensor \"{}\"", path.string(), each.name);
  }
  return tensors;
}

io::TensorSet load_nonempty(const Path& path, std::vector<std::string>& unread) {
  io::TensorSet tensors = load(path, unread);
  if (!tensors.empty()) return tensors;
  throw Error(Cause::kBadInput, text("{} holds no tensors", path.string()),
              "give an .npz, .npy, .pb or .safetensors file, Polygraphy's results, or a folder of the first four");
}

void require_consistent(const Options& options, bool has_model) {
  if (!options.mode.empty()) choice_among("--mode", options.mode, {kModes.begin(), kModes.end()});
  if (options.mode == "auto" && !has_model)
    bad_input("--mode auto goes by each tensor's operator, so it needs --model");
}

class Comparer {
 public:
  Comparer(const Options& options, const Model& model)
      : options_(options), report_{.a = options.a, .b = options.b}, model_(inline_functions(model)) {
    for (const auto& value : model_.graph->values()) values_[value->name] = value.get();
  }

  Report report(const io::TensorSet& a, io::TensorSet b, const std::vector<std::string>& unread = {}) {
    io::Accepted accepted(options_.accepted);
    if (!unread.empty()) {
      report_.findings.push_back(
          {.rule = Rule::kPassedOver,
           .severity = Severity::kWarning,
           .message = text("not compared: {}", abridge(unread, 4)),
           .help = "compare each folder by itself; raw files need `assay verify --engine dump`"});
    }
    rename_in_order(a, b);
    TensorMap others;
    for (const auto& [name, tensor] : b) others[name] = tensor;
    Progress progress("comparing", std::ssize(a));
    for (const auto& [name, tensor] : a) {
      const auto other = others.extract(name);
      if (other) compare_pair(name, tensor, other.mapped());
      if (!other) missing(name, "A");
      progress.advance();
    }
    for (const std::string& name : others | std::views::keys) missing(name, "B");

    accepted.apply(report_.findings);
    report_.findings.append_range(accepted.finish());
    Coverage coverage;
    for (const Finding& finding : report_.findings) {
      if (!finding.is_accepted) coverage.enter(finding);
      // Other commands ignore a skipped file, but here it leaves the comparison incomplete.
      if (!finding.is_accepted && finding.rule == Rule::kPassedOver)
        coverage.record(Coverage::Subject::kRun, "the folders", Coverage::State::kNotJudged);
    }
    report_.verdict = coverage.verdict();
    return report_;
  }

 private:
  // If both sides have equally many tensors and no name in common, they are paired by position.
  void rename_in_order(const io::TensorSet& a, io::TensorSet& b) {
    const std::set names(std::from_range, a | std::views::transform(&NamedTensor::name));
    if (a.size() != b.size() ||
        std::ranges::any_of(b, [&](const NamedTensor& each) { return names.contains(each.name); }))
      return;
    for (size_t i = 0; i < a.size(); ++i) b[i].name = a[i].name;
    if (a.size() == 1) return;
    report_.findings.push_back({.rule = Rule::kPairedInOrder,
                                .severity = Severity::kNote,
                                .message = "the files have no name in common, so their tensors were paired in order",
                                .help = "give the tensors the same names, to be sure of the pairs"});
  }

  void missing(const std::string& name, std::string_view side) {
    report_.findings.push_back({.rule = Rule::kMissingTensor,
                                .severity = Severity::kWarning,
                                .tensor = name,
                                .message = text("only {} has the tensor \"{}\"", side, name),
                                .help = "tensors are paired by name"});
  }

  // An unnamed tensor stands for the model's only output.
  [[nodiscard]] const Node* producer_of(const std::string& name) const {
    const auto found =
        values_.find(name.empty() && model_.graph->outputs.size() == 1 ? model_.graph->outputs[0]->name : name);
    return found != values_.end() ? found->second->producer() : nullptr;
  }

  // Whether each of the tensor's values is a random draw, so that its position says nothing.
  [[nodiscard]] bool is_random_draw(const std::string& name) const {
    const Node* node = producer_of(name);
    while (node != nullptr && std::ranges::any_of(kRearranging, [&](const char* op) { return node->is(op); }) &&
           !node->inputs().empty() && node->inputs()[0] != nullptr) {
      node = node->inputs()[0]->producer();
    }
    return node != nullptr && interp::is_random(*node, model_);
  }

  // The node that last did arithmetic on the tensor.
  [[nodiscard]] const Node* last_arithmetic_node(const std::string& name) const {
    const Node* node = producer_of(name);
    while (node != nullptr && interp::only_moves(*node, model_) && !node->inputs().empty() &&
           node->inputs()[0] != nullptr && node->inputs()[0]->producer() != nullptr) {
      node = node->inputs()[0]->producer();
    }
    return node;
  }

  [[nodiscard]] std::string mode_for(const std::string& name, const Node* node) const {
    if (!options_.mode.empty() && options_.mode != "auto") return options_.mode;
    if (node == nullptr) return "loose";
    const auto is_in_name = [&](const char* part) { return node->op_type.contains(part); };
    if (is_random_draw(name)) return "statistical";
    const bool is_loose =
        std::ranges::any_of(kActivationOrNorm, is_in_name) || std::ranges::any_of(kPoolingOrSampling, is_in_name);
    return is_loose ? "loose" : "strict";
  }

  void choose_test(Report::Pair& pair, const Node* node) const {
    pair.mode = mode_for(pair.name, node);
    pair.tolerance = pair.mode == "strict" ? kStrict : kLoose;
    const bool is_statistical = pair.mode == "statistical" && is_numeric(pair.a.dtype);
    if (options_.rtol || options_.atol) {
      pair.tolerance = {options_.rtol.value_or(pair.tolerance.rtol), options_.atol.value_or(pair.tolerance.atol)};
      if (options_.mode != "statistical" || !is_statistical) pair.mode = "custom";
    } else if (!is_float(pair.a.dtype) && !is_float(pair.b.dtype) && !is_statistical) {
      pair.mode = "exact";
      pair.tolerance = {};
    }
  }

  void compare_pair(const std::string& name, const Tensor& a, const Tensor& b) {
    Report::Pair& pair = report_.pairs.emplace_back(name, Type::of(a), Type::of(b));
    const Node* node = last_arithmetic_node(name);
    choose_test(pair, node);
    const std::string subject = name.empty() ? "the tensor" : text("\"{}\"", name);
    const size_t known = report_.findings.size();
    const auto add = [&](Finding finding) {
      finding.tensor = name;
      finding.is_one_of_outputs = true;  // Several tensors may be rearranged from one node's result.
      if (node != nullptr) finding.nodes = {node->label};
      report_.findings.push_back(std::move(finding));
    };
    const bool are_numbers = is_numeric(a.dtype()) && is_numeric(b.dtype());
    if (a.dtype() != b.dtype() && !(options_.ignores_types && are_numbers)) {
      add({.rule = Rule::kDifferentType,
           .message = text("{} has the type {} in A, and {} in B", subject, a.dtype(), b.dtype()),
           .help = "--ignore-types compares the values alone"});
    }
    if (a.dims() != b.dims()) {
      add({.rule = Rule::kDifferentShape,
           .message = text("{} has the shape {} in A, and {} in B", subject, to_text(a.dims()), to_text(b.dims())),
           .help = a.size() == b.size() ? "they have as many values, so one may be transposed or reshaped"
                                        : "the values were not compared"});
    } else if (are_numbers || a.dtype() == b.dtype()) {
      const Metrics& metrics = pair.metrics.emplace(
          measure(a, b, pair.tolerance, static_cast<int64_t>(std::min<uint64_t>(options_.top_k, INT32_MAX))));
      if (std::optional<Finding> finding = values_differ(pair, metrics, a, b, subject)) add(*std::move(finding));
    }
    pair.agrees = report_.findings.size() == known;
  }

  static std::optional<Finding> values_differ(const Report::Pair& pair, const Metrics& metrics, const Tensor& a,
                                              const Tensor& b, const std::string& subject) {
    if (metrics.outliers == 0) return std::nullopt;
    if (pair.mode == "statistical") {
      const std::string why = distributions_differ(a, b, metrics, pair.tolerance);
      if (why.empty()) return std::nullopt;
      return Finding{.rule = Rule::kDifferentDistribution,
                     .message = text("the values of {} have another distribution in B", subject),
                     .details = {why},
                     .help = "`assay verify` finds the node at which an engine goes wrong"};
    }
    Finding finding{
        .rule = Rule::kDifferentValues,
        .message = text("{} differs at {} of {}", subject, metrics.outliers, counted(a.size(), "value")),
        .help = "no fixed tolerance suits every tensor; `assay verify` needs none, also for saved ones: --engine dump"};
    for (const Outlier& each : metrics.worst)
      finding.details.push_back(text("at {} A has {}, and B {}", to_text(each.position), each.a, each.b));
    return finding;
  }

  const Options& options_;
  Report report_;
  Model model_;
  std::map<std::string, const Value*> values_;
};

}  // namespace

Report compare(const Options& options) {
  require_consistent(options, !options.model.empty());
  Model model = options.model.empty() ? Model() : io::load_model(options.model);
  put_in_order(model);
  if (io::is_image_file(options.a)) return compare_with_picture(options, model);
  if (io::is_image_file(options.b)) bad_input("the picture comes first: assay compare PICTURE TENSOR");
  if (options.inputs.image.is_given() || !options.inputs.ranges.empty())
    bad_input("--resize, --crop, --range, --mean, --std and --bgr are for a picture, and {} is none",
              options.a.string());
  std::vector<std::string> unread;
  const io::TensorSet a = load_nonempty(options.a, unread);
  const io::TensorSet b = load_nonempty(options.b, unread);
  return Comparer(options, model).report(a, b, unread);
}

Report compare(const Options& options, const Model& model, const io::TensorSet& a, const io::TensorSet& b) {
  require_consistent(options, true);
  return Comparer(options, model).report(a, b);
}

}  // namespace assay::compare
