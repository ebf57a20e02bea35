#include "assay/cli/command.h"

#include <algorithm>

namespace assay::cli {

std::vector<std::string> values_of(const Argument& argument) {
  const auto spell = []<class T>(const T* value) -> std::vector<std::string> {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return *value;
    } else if constexpr (std::is_same_v<T, std::optional<double>>) {
      return *value ? std::vector{text("{}", **value)} : std::vector<std::string>();
    } else if constexpr (std::is_same_v<T, bool>) {
      return {};
    } else if constexpr (std::is_arithmetic_v<T>) {
      return {text("{}", *value)};
    } else {
      return {std::string(*value)};
    }
  };
  return std::visit(spell, argument.target);
}

bool names_files(const Argument& argument) {
  return std::holds_alternative<Path*>(argument.target) || !argument.names.starts_with('-') ||
         argument.placeholder == "PATH" || argument.role == Role::kModel;
}

std::vector<Command> all_commands(CommonOptions& common) {
  std::vector<Command> commands{verify_command(),        inspect_command(),        lint_command(),
                                view_command(),          diff_command(),           compare_command(),
                                run_command(),           conform_command(),        probe_command(),
                                optimize_command(),      repair_command(),         convert_command(),
                                quantize_command(),      evaluate_command(),       bench_command(),
                                advise_command(),        serve_command(),          package_command(),
                                engines_command(),       completion_command(),     check_export_command(),
                                conform_share_command(), evaluate_share_command(), claim_model_command(),
                                schema_command()};
  for (Command& command : commands) {
    if (!std::ranges::contains(command.arguments, "--threads", &Argument::names))
      command.arguments.push_back(
          {"--threads", "N", "Threads for assay's own work; 0 for every core", &common.threads});
    command.arguments.push_back(
        {"--json", "", "Print one JSON object in place of text", &common.as_json, Role::kShellOnly});
    command.arguments.push_back(
        {"--json-file", "PATH", "Also write that object to a file", &common.json_file, Role::kReport});
  }
  return commands;
}

std::vector<Argument> sample_arguments(inputs::Options& options) {
  std::vector<Argument> arguments{
      {"--inputs", "PATH",
       "An .npz, .npy, .pb, .safetensors, raw .bin or Polygraphy JSON file, an image, a .txt or .wav file, NAME:FILE "
       "for each input, a "
       "test_data_set_N folder, or a folder of samples or images. Without it, inputs are generated",
       &options.path, Role::kTensors}};
  arguments.append_range(preparing_arguments(options));
  return arguments;
}

std::vector<Argument> preparing_arguments(inputs::Options& options) {
  return {
      {"--shape", "SPEC", "The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable", &options.shapes,
       Role::kShapes},
      {"--range", "SPEC", "The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable",
       &options.ranges, Role::kRanges},
      {"--seed", "N", "The seed of generated inputs", &options.seed},
      {"--resize", "SIDE", "An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner",
       &options.image.resize},
      {"--pad", "LIST", "The colour around a letterbox, from 0 to 255: 114 by default", &options.image.pad},
      {"--crop", "SIZE", "An image's size after the crop, if the model leaves it open: 224 or 480x640",
       &options.image.crop},
      {"--mean", "LIST", "What is subtracted from each channel of an image: 0.485,0.456,0.406", &options.image.mean},
      {"--std", "LIST", "What each channel is then divided by", &options.image.deviation},
      {"--bgr", "", "Put an image's blue channel first", &options.image.is_bgr},
      {"--preprocessor", "PATH",
       "A Hugging Face preprocessor_config.json, or none; by default the one beside the model",
       &options.image.preprocessor},
      {"--prompt", "TEXT", "What a language model reads. Without it, a decoder writes its own text",
       &options.scenario.prompt},
      {"--steps", "N", "How many steps a model with a cache or a state makes; 0 for the usual number",
       &options.scenario.steps},
      {"--carry", "OUTPUT=INPUT", "An output that is an input of the next step, or none for a single run. Repeatable",
       &options.scenario.carries},
      {"--tokenizer", "PATH", "A Hugging Face tokenizer.json; by default the one beside the model",
       &options.scenario.tokenizer},
      {"--encoder", "PATH", "The encoder whose outputs a decoder reads; by default the one beside it",
       &options.scenario.encoder},
  };
}

std::vector<Argument> task_arguments(metrics::QualityOptions& options) {
  return {{"--labels", "PATH",
           "A CSV file of names and labels, an .npy file, COCO's JSON, or a folder of YOLO's files or of masks",
           &options.data.labels},
          {"--task", "auto|classification|regression|detection|segmentation|embedding|text|audio|language",
           "What the model does, if assay does not see that", &options.task.task},
          {"--alphabet", "PATH", "The symbols of a model that reads text: one on each line, or a vocab.json",
           &options.task.alphabet}};
}

Argument python_metric_argument(std::string& metric) {
  return {"--metric", "NAME", "Only in Python: a function that scores the outputs", &metric};
}

std::vector<Argument> input_arguments(inputs::Options& options) {
  std::vector<Argument> arguments = sample_arguments(options);
  arguments.insert(
      arguments.end(),
      {
          {"--samples", "N", "How many samples are generated, for each set of shapes", &options.samples},
          {"--min-shape", "SPEC", "Generate inputs of this size too, spelt as for --shape. Repeatable",
           &options.min_shapes, Role::kShapes},
          {"--opt-shape", "SPEC", "As --min-shape, for the usual size", &options.opt_shapes, Role::kShapes},
          {"--max-shape", "SPEC", "As --min-shape, for the largest size", &options.max_shapes, Role::kShapes},
      });
  return arguments;
}

std::vector<Argument> limit_arguments(engines::TimeLimits& limits) {
  return {
      {"--load-timeout", "SECONDS",
       "How long an engine may take to start, or to load a model, before it counts as hung", &limits.load},
      {"--run-timeout", "SECONDS", "How long one run may take before the engine counts as hung", &limits.run},
  };
}

std::vector<Argument> ray_arguments(cluster::Options& options) {
  return {
      {"--ray", "ADDRESS", "Do the work on a Ray cluster: auto, HOST:6379 or ray://HOST:10001", &options.address,
       Role::kCluster},
      {"--ray-resource", "NAME=AMOUNT", "What each task needs there, beside one CPU: GPU=1, CPU=8, npu=1. Repeatable",
       &options.resources, Role::kCluster}};
}

Argument reproducers_argument(Path& folder) {
  return {"--reproducers", "DIR", "Where a model that shows each wrong result is written; \"\" for none", &folder,
          Role::kResult};
}

Argument html_argument(Path& file) {
  return {"--html", "PATH", "Also write the report with the graph, as one page that holds no weights", &file,
          Role::kReport};
}

Argument compiled_argument(Path& file) {
  return {"compiled?", "FILE", "That model as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place",
          &file, Role::kModel};
}

}  // namespace assay::cli
