#include "assay/convert/convert.h"

#include <deque>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/engines/builtin.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/engines/fixed_shapes.h"
#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/order.h"

namespace assay::conversion {
namespace {

struct Target {
  engines::Spec spec;
  std::vector<Path> files;
};

bool is_language(const std::string& target) {
  return target == "mlir-linalg" || target == "mlir-tosa" || target == "mlir-torch" || target == "relax";
}

Target target_of(const Options& options) {
  if (options.opset > 0 || options.external_data || options.one_file || options.budget > 0)
    bad_input("--opset, --budget, --external-data and --one-file are for a result in ONNX; convert in two steps");
  if (is_language(options.to)) {
    Target target{engines::Spec::parse(options.engine.empty() ? options.to : options.engine), {options.output}};
    target.spec.name = options.to;
    const std::string ending = options.to == "relax" ? ".relax.py" : text(".{}.mlir", options.to.substr(5));
    if (options.output.empty()) target.files[0] = options.model.stem().string() + ending;
    return target;
  }
  const std::vector<std::string> known =
      split("fp16 bf16 onnx text openvino plan mlir-torch mlir-linalg mlir-tosa relax", ' ');
  std::string engine(engines::engine_for_file(options.output));
  if (options.to == "openvino") engine = "openvino";
  if (options.to == "plan" || options.to == "tensorrt") engine = "tensorrt";
  if (engine.empty() || (!options.to.empty() && options.to != engine && options.to != "plan"))
    throw Error(Cause::kBadInput,
                options.to.empty() ? "say what to convert it to, as in --to openvino, or --opset 17"
                                   : text("there is no target \"{}\"", options.to),
                suggest(options.to, known, "--to takes " + alternatives(known, " and ")));
  Path output = options.output;
  if (output.empty()) output = options.model.filename().replace_extension(engine == "openvino" ? ".xml" : ".plan");
  if (engines::engine_for_file(output) != engine) {
    bad_input("the name of the output must end in {}",
              engine == "openvino" ? ".xml for OpenVINO's IR, or .blob for one device" : ".plan, .engine or .trt");
  }
  Target target{engines::Spec::parse(options.engine.empty() ? engine : options.engine), {output}};
  if (target.spec.name != engine)
    bad_input("{} is made by {}, and not by {}", output.string(), engine, target.spec.name);
  if (target.spec.options.contains("model")) bad_input("the option model does not go with convert");
  if (ending_of(output) == ".xml") target.files.push_back(io::weights_of_ir(output));
  return target;
}

std::unique_ptr<engines::Engine> open_compiler(const Target& target, const engines::TimeLimits& limits) {
  if (is_language(target.spec.name)) return engines::open_lowering(target.spec, limits);
  if (target.files.size() == 1) return engines::open(target.spec, limits);
  // The IR is the same for every device and precision.
  engines::Spec spec = target.spec;
  std::erase_if(spec.options,
                [](const auto& option) { return option.first != "python" && option.first != "extension"; });
  return engines::open_openvino_converter(spec, limits);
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
  if (is_language(options.to)) {
    // The compilers want every size as a number.
    model = engines::with_input_types(
        model, inputs::choose_sizes(model, inputs::apply_shapes(*model.graph, options.inputs.shapes)));
  } else if (!options.inputs.shapes.empty() && ranges.empty()) {
    model = engines::with_input_types(model, inputs::apply_shapes(*model.graph, options.inputs.shapes));
  }
  try {
    const std::unique_ptr<engines::Engine> engine = open_compiler(target, options.limits);
    report.engine = engine->info();
    engine->expect(ranges);
    const Progress progress("compiling");
    write(target.files, engine->compile(model));
    report.written = target.files;
  } catch (const engines::EngineFailure& failure) {
    report.findings.push_back(failure.finding());
    return report;
  }
  if (options.skips_verify || is_language(options.to)) return report;
  if (target.spec.name == "openvino") target.spec.options.erase("python");  // which only wrote the IR
  report.verified = verify::verify({.model = options.model,
                                    .engines = {target.spec.with_option("model=" + target.files[0].string())},
                                    .inputs = options.inputs,
                                    .limits = options.limits});
  return report;
}

}  // namespace assay::conversion
