#include "assay/run/run.h"

#include <ranges>
#include <set>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/engines/dump/dump.h"
#include "assay/engines/dump_writer.h"
#include "assay/engines/kernel_engine.h"
#include "assay/engines/refusal.h"
#include "assay/engines/taps.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/scenario/scenario.h"
#include "assay/tensor/elements.h"

namespace assay::running {
namespace {

using namespace engines;  // NOLINT(google-build-using-namespace): nearly all that it calls is there

constexpr int64_t kValuesShown = 6;

// Where each sample's outputs go. In a folder they are named after the samples, or numbered if those names repeat.
std::vector<Path> output_paths(const Path& output, const std::vector<inputs::Sample>& samples, size_t tensors) {
  if (output.empty()) return std::vector<Path>(samples.size());
  if (!is_folder(output)) {
    if (samples.size() > 1) {
      throw Error(Cause::kBadInput, text("there are {} samples, and {} can hold one", samples.size(), output.string()),
                  "give -o a folder that exists, or --inputs a single sample");
    }
    io::require_savable(output, tensors);
    io::claim_tensors(output, io::NamedBy::kUser);
    return {output};
  }
  std::vector<Path> paths;
  for (const inputs::Sample& sample : samples)
    paths.push_back(output / text("{}.out.npz", Path(sample.name).stem().string()));
  const bool are_distinct = std::set(std::from_range, paths).size() == paths.size();
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!are_distinct) paths[i] = output / text("{}.out.npz", i);
    io::claim_tensors(paths[i], io::NamedBy::kAssay);
  }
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

void require_consistent(const RunOptions& options) {
  if (options.all_tensors && options.output.empty()) {
    throw Error(Cause::kBadInput, "--all-tensors needs a place to write to",
                "add -o golden.npz, or -o golden for a folder");
  }
  if (!options.all_tensors && (!options.format.empty() || !options.mapping.empty())) {
    bad_input("--format and --mapping go with --all-tensors");
  }
}

// With several samples, each gets a folder of its own under the output.
std::vector<Path> golden_paths(const Path& output, size_t samples) {
  if (io::is_tensor_file(output)) {
    if (samples > 1) bad_input("there are {} samples, and {} can hold one; give -o a folder", samples, output.string());
    io::claim_tensors(output, io::NamedBy::kUser);
    return {output};
  }
  std::vector<Path> paths;
  for (size_t i = 0; i < samples; ++i) {
    paths.push_back(samples == 1 ? output : output / text("sample_{}", i));
    OutputFolder::require_replaceable(paths.back(), OutputFolder::Kind::kGoldenVectors);
  }
  return paths;
}

RunReport::Sample record_all(Runner& runner, const Model& model, const TensorMap& feeds, const RunOptions& options,
                             const Path& path) {
  const Graph& graph = *model.graph;
  const Mapping mapping = options.mapping.empty() ? Mapping() : Mapping::load(options.mapping);
  for (const std::string& name : mapping.tensors | std::views::keys) {
    if (std::ranges::none_of(graph.values(),
                             [&](const auto& value) { return value->name == name && value->producer() != nullptr; }) &&
        !feeds.contains(name))
      bad_input("the mapping has the tensor \"{}\", and the model does not", name);
  }
  DumpWriter writer(path, options.format, mapping);
  TensorMap results;
  for (const Value* output : graph.outputs)
    results[output->name] = output->constant() != nullptr ? *output->constant() : Tensor();
  int64_t count = 0;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    writer.add(name, tensor);
    count += tensor.is_array() ? 1 : 0;
    if (tensor && results.contains(name)) results[name] = tensor;
  };
  for (const auto& [name, tensor] : feeds) add(name, tensor);
  const std::unique_ptr<TapSource> taps = tap_engine(runner, model, graph, feeds);
  for (const Node* node : graph.nodes()) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr) add(output->name, taps->take(*output, {}).tensor);
    }
  }
  if (const FailedRun* failed = taps->failure()) throw EngineFailure(failed->failure);
  writer.commit();
  std::vector<Tensor> outputs;
  for (const Value* output : graph.outputs) outputs.push_back(results.at(output->name));
  RunReport::Sample sample = record(graph, outputs, {});
  sample.saved_to = path;
  sample.tensors_saved = count;
  return sample;
}

// The report has the last step.
RunReport::Sample record_steps(Runner& runner, const Model& model, const Model& flat, const scenario::Scenario& steps,
                               size_t index, const RunOptions& options, const Path& path,
                               std::vector<Finding>& findings) {
  const auto run = [&, other = scenario::usual_run()](const Model& asked, const TensorMap& feeds,
                                                      std::span<const Carry>) {
    if (asked.graph != flat.graph) return other(asked, feeds, {});
    const RunResult result = runner.run(model, feeds, {.stays_loaded = true});
    if (!result) throw EngineFailure(result.error().failure);
    findings.append_range(result->findings);
    return result->tensors;
  };
  const scenario::Transcript made = steps.play(index, run);
  if (made.failure) std::rethrow_exception(made.failure);
  RunReport::Sample sample = options.all_tensors ? record_all(runner, flat, made.last, options, path)
                                                 : record(*model.graph, made.outputs, path);
  for (const scenario::State& state : steps.states) {
    if (state.output) sample.outputs[*state.output].is_state = true;
  }
  const scenario::Decoder* decoder = steps.decoder();
  if (decoder == nullptr || !decoder->has_scores()) return sample;
  sample.prompt = made.prompt.tokens;
  sample.tokens = made.tokens;
  sample.tokens.push_back(scenario::next_token(made.results.back()));
  scenario::Tokens all = sample.prompt;
  all.append_range(sample.tokens);
  all.erase(std::ranges::find_first_of(all | std::views::drop(made.prompt.others.empty() ? sample.prompt.size() : 1),
                                       decoder->config.ends),
            all.end());
  scenario::Tokenizer tokenizer(model, options.inputs.scenario.tokenizer);
  sample.text = tokenizer.decode(all);
  return sample;
}

}  // namespace

RunReport run(const RunOptions& options) {
  require_consistent(options);
  Spec spec =
      Spec::parse(with_compiled_file(std::vector(options.engine.empty() ? 0 : 1, options.engine), options.compiled)[0]);
  const bool is_dump = descriptor_of(spec.name).runs == engines::Runs::kNoModel;
  const std::string substitute = take_other_model(spec);
  Model model = io::load_model(substitute.empty() ? options.model : Path(substitute));
  RunReport report{.engine = {.name = spec.name}, .findings = put_in_order(model)};
  const Model flat = inline_functions(model);  // Generated inputs depend on what the functions do with them.
  const auto steps = is_dump ? nullptr : scenario::Scenario::of(flat, options.inputs, report.findings);
  std::vector<inputs::Sample> samples;
  for (const std::string& name : steps ? steps->names : std::vector<std::string>()) samples.push_back({name});
  if (!steps) samples = scenario::single_runs(flat, options.inputs);
  const std::vector<Path> paths = options.all_tensors
                                      ? golden_paths(options.output, samples.size())
                                      : output_paths(options.output, samples, model.graph->outputs.size());
  if (is_dump && samples.size() > 1) bad_input("a dump is of one run, and there are {} samples", samples.size());
  const bool has_inputs = !options.inputs.path.empty();
  if (options.all_tensors && is_dump) bad_input("a dump holds its tensors already, so it takes no --all-tensors");

  TensorMap feeds = steps ? TensorMap() : samples[0].load(report.findings);
  try {
    Runner runner([&] { return open(spec, options.limits); }, {});
    runner.last_engine()->expect(inputs::shape_ranges(flat, options.inputs));
    report.engine = runner.info();
    report.findings.append_range(report.engine.findings);
    Progress progress("running", std::ssize(samples));
    for (size_t i = 0; i < samples.size(); ++i) {
      if (i > 0 && !steps) feeds = samples[i].load(report.findings);
      if (steps) {
        report.samples.push_back(record_steps(runner, model, flat, *steps, i, options, paths[i], report.findings));
      } else if (options.all_tensors) {
        report.samples.push_back(record_all(runner, flat, feeds, options, paths[i]));
      } else {
        const RunResult result = runner.run(model, feeds, {.stays_loaded = true});
        if (!result) throw EngineFailure(result.error().failure);
        if (i == 0) report.findings.append_range(result->findings);
        report.samples.push_back(record(*model.graph, result->tensors, paths[i]));
      }
      report.samples.back().name = is_dump && !has_inputs ? "the dump" : samples[i].name;
      progress.advance();
    }
    if (is_dump && has_inputs)
      report.findings.append_range(dynamic_cast<Dump&>(*runner.last_engine()).other_inputs_than(feeds));
    if (std::optional<Finding> note = left_to_reference(*runner.last_engine(), flat))
      report.findings.push_back(*std::move(note));
    report.is_complete = true;
  } catch (const EngineFailure& failure) {
    report.findings.push_back(steps ? failure.finding() : explain(failure, flat, feeds));
  }
  remove_repeats(report.findings);
  return report;
}

}  // namespace assay::running
