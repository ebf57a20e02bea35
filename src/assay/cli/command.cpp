#include "assay/cli/command.h"

namespace assay::cli {

std::vector<Command> all_commands() {
  return {verify_command(),     inspect_command(),      lint_command(),          view_command(),
          diff_command(),       compare_command(),      run_command(),           conform_command(),
          optimize_command(),   convert_command(),      quantize_command(),      bench_command(),
          advise_command(),     serve_command(),        package_command(),       engines_command(),
          completion_command(), check_export_command(), conform_share_command(), claim_model_command()};
}

std::vector<Argument> sample_arguments(inputs::Options& options) {
  std::vector<Argument> arguments{
      {"--inputs", "PATH",
       "An .npz, .npy, .pb, .safetensors, raw .bin or Polygraphy JSON file, an image, NAME:FILE for each input, a "
       "test_data_set_N folder, or a folder of samples or images. Without it, inputs are generated",
       &options.path}};
  arguments.append_range(preparing_arguments(options));
  return arguments;
}

std::vector<Argument> preparing_arguments(inputs::Options& options) {
  return {
      {"--shape", "SPEC", "The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable", &options.shapes},
      {"--range", "SPEC", "The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable",
       &options.ranges},
      {"--seed", "N", "The seed of generated inputs", &options.seed},
      {"--resize", "SIDE", "An image's shorter side before it is cropped, or stretch", &options.image.resize},
      {"--crop", "SIZE", "Its size after that, if the model leaves it open: 224 or 480x640", &options.image.crop},
      {"--mean", "LIST", "What is then taken from each channel: 0.485,0.456,0.406", &options.image.mean},
      {"--std", "LIST", "And what each is divided by", &options.image.deviation},
      {"--bgr", "", "Put blue first", &options.image.is_bgr},
  };
}

std::vector<Argument> input_arguments(inputs::Options& options) {
  std::vector<Argument> arguments = sample_arguments(options);
  arguments.insert(arguments.end(),
                   {
                       {"--samples", "N", "How many samples are generated, for each set of shapes", &options.samples},
                       {"--min-shape", "SPEC", "Generate inputs of this size too, spelt as for --shape. Repeatable",
                        &options.min_shapes},
                       {"--opt-shape", "SPEC", "The same, for the usual size", &options.opt_shapes},
                       {"--max-shape", "SPEC", "The same, for the largest", &options.max_shapes},
                   });
  return arguments;
}

std::vector<Argument> limit_arguments(engines::TimeLimits& limits) {
  return {
      {"--load-timeout", "SECONDS", "How long an engine may take to load a model before it counts as hung",
       &limits.load},
      {"--run-timeout", "SECONDS", "The same for one run", &limits.run},
  };
}

std::vector<Argument> ray_arguments(cluster::Options& options) {
  return {{"--ray", "ADDRESS", "Do the work on a Ray cluster: auto, HOST:6379 or ray://HOST:10001", &options.address},
          {"--ray-resource", "NAME=AMOUNT", "What each task needs there: GPU=1. Repeatable", &options.resources}};
}

Argument reproducers_argument(Path& folder) {
  return {"--reproducers", "DIR", "Where a model that shows each wrong result is written; \"\" for none", &folder,
          Writes::kResult};
}

Argument html_argument(Path& file) {
  return {"--html", "PATH", "Also write the report with the graph, as one page that holds no weights", &file,
          Writes::kReport};
}

Argument compiled_argument(Path& file) {
  return {"compiled?", "FILE", "That model as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place",
          &file};
}

}  // namespace assay::cli
