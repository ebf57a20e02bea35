#include "assay/convert/convert.h"

#include <deque>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/engines/fixed_shapes.h"
#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"
#include "assay/interp/inference.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/order.h"
#include "assay/scenario/scenario.h"

namespace assay::conversion {
namespace {

using engines::EngineDescriptor;

struct Target {
  engines::Spec spec;
  std::vector<Path> files;                      // the model's, and then that of its weights if they are apart
  engines::Opener open_converter = nullptr;     // null if the engine itself compiles
  const engines::FileFormat* format = nullptr;  // null for a compiler's language
};

std::optional<Target> language_target(const Options& options) {
  for (const EngineDescriptor& engine : engines::descriptors()) {
    const auto language = std::ranges::find(engine.languages, options.to, &engines::Language::target);
    if (language == engine.languages.end()) continue;
    return Target{{engine.name, engines::Spec::parse(options.engine).options},
                  {options.output.empty() ? Path(options.model.stem().string() + language->ending) : options.output},
                  language->open_converter};
  }
  return std::nullopt;
}

// The engine whose format --to names, or else the one that the output's file extension belongs to.
const EngineDescriptor& compiling_engine(const Options& options) {
  for (const EngineDescriptor& engine : engines::descriptors()) {
    const bool is_named = std::ranges::contains(engine.formats, options.to, &engines::FileFormat::target);
    const bool is_meant = options.to.empty() ? engines::engine_for_file(options.output) == engine.name : is_named;
    if (is_meant && !engine.formats.empty()) return engine;
  }
  std::vector<std::string> known{"fp16", "bf16", "onnx", "text"};
  known.append_range(engines::conversion_targets());
  throw Error(Cause::kBadInput,
              options.to.empty() ? "say what to convert it to, as in --to openvino, or --opset 17"
                                 : text("there is no target \"{}\"", options.to),
              suggest(options.to, known, "--to takes " + alternatives(known, " and ")));
}

Target target_of(const Options& options) {
  if (options.opset > 0 || options.external_data || options.one_file || options.budget > 0)
    bad_input("--opset, --budget, --external-data and --one-file are for a result in ONNX; convert in two steps");
  if (std::optional<Target> target = language_target(options)) return *std::move(target);

  const EngineDescriptor& engine = compiling_engine(options);
  Path output = options.output;
  if (output.empty()) {
    const auto named = std::ranges::find(engine.formats, options.to, &engines::FileFormat::target);
    output = options.model.filename().replace_extension(
        (named != engine.formats.end() ? *named : engine.formats[0]).endings[0]);
  }
  if (engines::engine_for_file(output) != engine.name)
    bad_input("the name of the output must end in {}", alternatives(engines::endings_of(engine)));
  const engines::FileFormat* format = engines::format_of_file(output);
  Target target{engines::Spec::parse(options.engine.empty() ? engine.name : options.engine),
                {output},
                format->open_converter,
                format};
  if (target.spec.name != engine.name)
    bad_input("{} is made by {}, and not by {}", output.string(), engine.name, target.spec.name);
  if (target.spec.options.contains("model")) bad_input("the option model does not go with convert");
  if (const Path weights = engines::weights_file_of(output); !weights.empty()) target.files.push_back(weights);
  return target;
}

void write(const std::vector<Path>& paths, const std::vector<Bytes>& contents) {
  std::deque<AtomicFile> files;
  for (const auto& [path, content] : std::views::zip(paths, contents)) files.emplace_back(path).write(content.view());
  AtomicFile::commit_together(
      std::vector(std::from_range, files | std::views::transform([](AtomicFile& file) { return &file; })));
}

}  // namespace

Report convert(const Options& options) {
  Target target = target_of(options);
  Model model = io::load_model(options.model);
  io::claim_model(target.files[0], options.output.empty() ? io::NamedBy::kAssay : io::NamedBy::kUser);
  if (target.files.size() > 1) io::claim_side_file(target.files[1], target.files[0]);
  Report report{.engine = {.name = target.spec.name}, .findings = put_in_order(model)};
  const std::vector<inputs::ShapeRange> ranges = inputs::shape_ranges(model, options.inputs);
  if (target.format == nullptr) {
    // The compilers want every size as a number.
    model = engines::with_input_types(
        model, inputs::choose_sizes(model, inputs::apply_shapes(*model.graph, options.inputs.shapes)));
  } else if (target.format->has_fixed_shapes) {
    model = engines::with_input_types(
        model, interp::types_of(scenario::find_samples(model, options.inputs)[0].load(report.findings)));
  } else if (!options.inputs.shapes.empty() && ranges.empty()) {
    model = engines::with_input_types(model, inputs::apply_shapes(*model.graph, options.inputs.shapes));
  }
  try {
    const std::unique_ptr<engines::Engine> engine =
        target.open_converter != nullptr ? target.open_converter(target.spec, options.limits)
                                         : engines::open(target.spec, options.limits, engines::Need::kBuilding);
    report.engine = engine->info();
    engine->expect(ranges);
    const Progress progress("compiling");
    write(target.files, engine->compile(model));
    report.written = target.files;
  } catch (const engines::EngineFailure& failure) {
    report.findings.push_back(failure.finding());
    return report;
  }
  if (options.skips_verify || target.format == nullptr) return report;
  for (const std::string& key : target.format->converter_options) target.spec.options.erase(key);
  report.verified = verify::verify({.model = options.model,
                                    .engines = {target.spec.with_option("model=" + target.files[0].string())},
                                    .inputs = options.inputs,
                                    .limits = options.limits});
  return report;
}

}  // namespace assay::conversion
