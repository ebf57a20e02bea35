#include "assay/engines/run.h"

#include <set>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/refusal.h"
#include "assay/inputs/samples.h"
#include "assay/io/model_file.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/tensor/elements.h"

namespace assay::engines {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kValuesShown = 6;

// Where each sample's outputs go. In a folder they are named after the samples, or numbered if those names repeat.
std::vector<Path> output_paths(const Path& output, const std::vector<inputs::Sample>& samples, size_t tensors) {
  std::error_code ignored;
  if (output.empty()) return std::vector<Path>(samples.size());
  if (!fs::is_directory(output, ignored)) {
    if (samples.size() > 1) {
      throw Error(Cause::kBadInput, text("there are {} samples, and {} can hold one", samples.size(), output.string()),
                  "give -o a folder that exists, or --inputs a single sample");
    }
    io::require_savable(output, tensors);
    return {output};
  }
  std::vector<Path> paths;
  for (const inputs::Sample& sample : samples)
    paths.push_back(output / text("{}.out.npz", Path(sample.name).stem().string()));
  if (std::set(std::from_range, paths).size() == paths.size()) return paths;
  for (size_t i = 0; i < paths.size(); ++i) paths[i] = output / text("{}.out.npz", i);
  return paths;
}

RunReport::Sample record(const Graph& graph, const std::vector<Tensor>& tensors, const Path& path) {
  RunReport::Sample sample{.saved_to = path};
  io::TensorSet named;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Value& value = *graph.outputs[i];
    const Tensor& tensor = tensors[i];
    if (!tensor && !path.empty())
      unsupported("the output \"{}\" is no tensor or sequence of tensors, so it cannot be saved", value.name);
    RunReport::Output& output =
        sample.outputs.emplace_back(value.name, tensor ? Type::of(tensor) : value.type, statistics_of(tensor));
    for (int64_t at = 0; at < std::min(tensor.size(), kValuesShown); ++at) {
      output.first_values.push_back(tensor.is_sequence() ? tensor.items()[at].type_text()
                                                         : element_text(tensor, at, 4));
    }
    named.push_back({value.name, tensor});
  }
  if (!path.empty()) io::save_tensors(named, path);
  return sample;
}

}  // namespace

RunReport run(const RunOptions& options) {
  Spec spec = Spec::parse(options.engine);
  const std::string substitute = spec.take("model");
  Model model = io::load_model(substitute.empty() ? options.model : Path(substitute));
  RunReport report{.engine = {.name = spec.name}, .findings = put_in_order(model)};
  const Model flat = inline_functions(model);  // Generated inputs depend on what the functions do with them.
  const std::vector<inputs::Sample> samples = inputs::find_samples(flat, options.inputs);
  const std::vector<Path> paths = output_paths(options.output, samples, model.graph->outputs.size());

  TensorMap feeds = samples[0].load(report.findings);
  try {
    const std::unique_ptr<Engine> engine = open(spec, options.limits);
    report.engine = engine->info();
    Progress progress("running", std::ssize(samples));
    const std::unique_ptr<Session> session = engine->load(model);
    report.findings.append_range(session->findings());
    for (size_t i = 0; i < samples.size(); ++i) {
      if (i > 0) feeds = samples[i].load(report.findings);
      report.samples.push_back(record(*model.graph, session->run(feeds), paths[i]));
      report.samples.back().name = samples[i].name;
      progress.advance();
    }
    report.is_complete = true;
  } catch (const Fault& fault) {
    report.findings.push_back(explain(fault, flat, feeds));
  }
  remove_repeats(report.findings);
  return report;
}

}  // namespace assay::engines
