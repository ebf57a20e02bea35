#include "assay/cli/inspect.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/cli/command.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using inspect::TypedName;

constexpr size_t kMostListed = 12;
constexpr size_t kLongestValue = 100;
constexpr int64_t kBarWidth = 40;

std::string amount(int64_t count, std::string_view unit = {}) { return in_short(static_cast<double>(count), unit); }

// Lines after a label, which only the first has.
void field(Terminal& out, std::string_view label, const std::vector<std::string>& lines, size_t most = SIZE_MAX) {
  for (const std::string& line : lines | std::views::take(std::min(most, lines.size())))
    out.put(text("{:12}", std::exchange(label, "")), Style::kBold).line(line);
  if (lines.size() > most) out.line(text("{:12}and {} more; --json lists all", "", lines.size() - most));
}

std::vector<std::string> listed(const std::vector<TypedName>& values) {
  size_t width = 0;
  for (const TypedName& value : values) width = std::max(width, value.name.size());
  std::vector<std::string> lines;
  for (const auto& [name, type] : values)
    lines.push_back(name.empty() ? "(left out)" : text("{:{}}  {}", name, width, type.to_text()));
  return lines;
}

std::vector<std::string> listed(const io::Properties& properties) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : properties) {
    const std::string start = value.substr(0, std::min(value.find('\n'), kLongestValue));
    lines.push_back(text("{} = {}{}", key, start, start.size() < value.size() ? " ..." : ""));
  }
  return lines;
}

void print_operators(Terminal& out, const inspect::Report& report) {
  size_t width = 8;
  for (const inspect::Tally& tally : report.operators) width = std::max(width, tally.op.size());
  out.line().line(
      text("{:{}}  {:>6}  {:>10}  {:>8}  {:>6}", "operator", width, "nodes", "parameters", "FLOPs", "share"),
      Style::kBold);
  for (const auto& [op, nodes, parameters, flops] : report.operators) {
    const double share = 100 * static_cast<double>(flops) / static_cast<double>(std::max<int64_t>(report.flops, 1));
    const std::string line =
        text("{:{}}  {:>6}  {:>10}  {:>8}  {:>6}", op, width, nodes, parameters > 0 ? amount(parameters) : "",
             flops > 0 ? amount(flops) : "", share >= 0.05 ? text("{:.1f}%", share) : "");
    out.line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_figures(Terminal& out, const inspect::Report& report) {
  if (report.sized_inputs.empty() && !report.inputs.empty())
    return field(out, "FLOPs", {"not known without the inputs' shapes; give them with --shape"});
  if (!std::ranges::equal(report.inputs, report.sized_inputs, {}, &TypedName::type, &TypedName::type)) {
    std::vector<std::string> sizes;
    for (const auto& [name, type] : report.sized_inputs) sizes.push_back(name + to_text(type.shape.value_or(Shape{})));
    out.line().line(text("for {}; --shape gives others", abridge(sizes, 4)));
  }
  std::vector<std::string> flops{amount(report.flops) + ", with a multiply-add as two"};
  if (!report.uncounted.empty())
    flops[0] += text(", and without {} of unknown cost", counted(std::ssize(report.uncounted), "node"));
  const std::string formula = report.symbolic_flops.to_text();
  if (!report.symbolic_flops.is_number() && !report.symbolic_flops.is_unknown() && formula.size() <= kLongestValue)
    flops.push_back(formula);
  field(out, "FLOPs", flops);
  const inspect::Peak& peak = report.peak;
  std::vector<std::string> memory{text("{} of activations at most, at {}", amount(peak.bytes, "B"), peak.node)};
  if (peak.unsized > 0) memory[0] += text(", without {} of unknown size", counted(peak.unsized, "tensor"));
  for (const auto& [name, type, bytes] : peak.live_tensors)
    memory.push_back(text("{:>8}  {}  {}", amount(bytes, "B"), name, type.to_text()));
  if (!peak.node.empty()) field(out, "memory", memory, kMostListed / 2 + 1);
}

void print_summary(Terminal& out, const inspect::Report& report) {
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : report.opsets)
    opsets.push_back(text("{} {}", domain.empty() ? "opset" : domain, version));
  out.put(report.written.empty() ? report.model.string() : "wrote " + report.written.string(), Style::kBold);
  out.line(text(": {}, IR version {}{}", join(opsets, ", "), report.ir_version,
                report.producer.empty() ? "" : ", from " + report.producer));
  out.line();
  field(out, "inputs", listed(report.inputs), kMostListed);
  field(out, "outputs", listed(report.outputs), kMostListed);
  field(out, "metadata", listed(report.metadata), kMostListed);
  field(out, "nodes",
        {text("{}{}", report.nodes,
              report.functions > 0 ? text(", with {} inlined", counted(report.functions, "function")) : "")});
  std::vector<std::string> kinds;
  for (const auto& [dtype, count] : report.parameters) kinds.push_back(text("{} {}", amount(count), dtype));
  field(out, "parameters",
        {kinds.empty() ? "none" : text("{}, in {}", join(kinds, " and "), amount(report.weight_bytes, "B"))});
  field(out, "shapes",
        {report.unknown_shapes.empty() ? text("known for all of {}", counted(report.tensors, "tensor"))
                                       : text("not fully known for {} of {} tensors, first for {}",
                                              report.unknown_shapes.size(), report.tensors, report.unknown_shapes[0])});
  print_figures(out, report);
  print_operators(out, report);
}

void print_node(Terminal& out, const inspect::NodeView& node) {
  out.line(text("{} ({})", node.name, node.op), Style::kBold);
  field(out, "inputs", listed(node.inputs));
  field(out, "outputs", listed(node.outputs));
  field(out, "attributes", listed(node.attributes));
  if (!node.flops.is_unknown())
    field(out, "FLOPs", {node.flops.is_number() ? amount(node.flops.value()) : node.flops.to_text()});
  if (node.source) field(out, "from", {place_of(*node.source)});
  io::Properties metadata = node.metadata;
  if (node.source)
    std::erase_if(metadata,
                  [](const auto& entry) { return entry.first.starts_with("pkg.") || entry.first == "namespace"; });
  field(out, "metadata", listed(metadata));
}

void print_tensor(Terminal& out, const inspect::TensorView& tensor) {
  out.put(tensor.name, Style::kBold)
      .line(
          text(": {} {}{}", tensor.role, tensor.type.to_text(), tensor.sample.empty() ? "" : ", on " + tensor.sample));
  if (!tensor.producer.empty()) field(out, "made by", {tensor.producer});
  if (!tensor.readers.empty()) field(out, "read by", {abridge(tensor.readers)});
  if (!tensor.first_values.empty()) field(out, "begins", {join(tensor.first_values, ", ")});
  if (!tensor.statistics) return;
  const Statistics& s = *tensor.statistics;
  field(out, "values",
        {text("from {:.4g} to {:.4g}, mean {:.4g}, standard deviation {:.4g}", s.min, s.max, s.mean, s.deviation),
         text("{} zero, {} NaN, {} infinite", s.zeros, s.nans, s.infinities)});
  std::vector<std::string> bars;
  for (const auto& [i, count] : tensor.histogram | std::views::enumerate) {
    const double low = std::lerp(s.min, s.max, static_cast<double>(i) / static_cast<double>(tensor.histogram.size()));
    const int64_t most = std::ranges::max(tensor.histogram);
    bars.push_back(
        text("{:>10.3g}  {:{}} {}", low, std::string((count * kBarWidth + most - 1) / most, '#'), kBarWidth, count));
  }
  field(out, "histogram", bars);
}

void print_report(const inspect::Report& report) {
  Terminal out(stdout);
  out.print(report.findings);
  bool is_first = true;
  const auto part = [&]() -> Terminal& { return std::exchange(is_first, false) ? out : out.line(); };
  if (!report.listing.empty()) part();
  for (const std::string& line : report.listing) out.line(line);
  for (const inspect::NodeView& node : report.shown_nodes) print_node(part(), node);
  for (const inspect::TensorView& tensor : report.shown_tensors) print_tensor(part(), tensor);
  if (is_first || !report.written.empty()) print_summary(part(), report);
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<inspect::Options>();
  Command command{
      .name = "inspect",
      .summary = "Say what is in a model: inputs, operators, shapes, parameters, FLOPs and memory",
      .examples =
          "assay inspect model.onnx --shape batch=8\nassay inspect model.onnx --ir\n"
          "assay inspect model.onnx --tensor fc.weight\nassay inspect model.onnx --from relu_1 --to relu_4 -o "
          "block.onnx",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options->model, Role::kModel},
          {"--ir", "", "Print the graph as text, with each tensor's shape", &options->lists},
          {"--node", "NAME", "Show this node. Repeatable", &options->nodes},
          {"--tensor", "NAME", "Show this tensor, with the statistics of its values. Repeatable", &options->tensors},
          {"--from", "NAME", "Cut out a part that starts at this tensor or node. Repeatable", &options->from},
          {"--to", "NAME", "End that part at this tensor or node. Repeatable", &options->to},
          {"-o,--output", "PATH", "Where that part goes", &options->output, Role::kResult}}};
  command.arguments.append_range(sample_arguments(options->inputs));
  command.reports = [] { return std::vector{inspect_report({})}; };
  command.run = [options](const Output& output) {
    const inspect::Report report = inspect::inspect(*options);
    output.show(inspect_report(report).json(), [&] { print_report(report); });
    return kAllWell;
  };
  return command;
}

}  // namespace assay::cli
