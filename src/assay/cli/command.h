#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "assay/cluster/ray.h"
#include "assay/engines/engine.h"
#include "assay/inputs/options.h"

namespace assay::cli {

enum ExitStatus : uint8_t { kAllWell = 0, kFound = 1, kBadCall = 2, kUnfinished = 3 };

// What an argument does to the file that it names. Any other argument that names a file is taken to read it.
enum class Writes : uint8_t {
  kNothing,
  kReport,
  kUpdate,  // It reads the file if that is there, and may write it back changed.
  kResult,  // The command claims it, since the name and the side files depend on the model.
};

// A command describes its arguments as data, which keeps CLI11's heavy header in one file.
struct Argument {
  std::string
      names;  // "-o,--output"; "model" for a positional one, "model?" if it may be left out, and a list takes several
  std::string placeholder;  // "PATH", or the values that it takes: "npy|bin"
  std::string help;
  // A list is filled by repeating the flag, and a bool takes no value.
  std::variant<std::string*, Path*, std::vector<std::string>*, uint64_t*, double*, std::optional<double>*, bool*>
      target;
  Writes writes = Writes::kNothing;
};

struct Output;

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Argument> arguments;

  // Calls the library, and prints its report as text or as JSON.
  std::function<ExitStatus(const Output&)> run;
  bool is_hidden = false;  // It serves the Python package, and may change.
};

Command verify_command();
Command diff_command();
Command compare_command();
Command run_command();
Command conform_command();
Command conform_share_command();
Command convert_command();
Command engines_command();
Command inspect_command();
Command lint_command();
Command optimize_command();
Command quantize_command();
Command view_command();
Command bench_command();
Command advise_command();
Command serve_command();
Command package_command();
Command check_export_command();
Command claim_model_command();

Command completion_command();

// In the order of `assay --help`.
std::vector<Command> all_commands();

// Arguments that several commands take. The first are for one sample, and the second for any number.
std::vector<Argument> sample_arguments(inputs::Options& options);
std::vector<Argument> input_arguments(inputs::Options& options);
std::vector<Argument> preparing_arguments(inputs::Options& options);  // the first, without --inputs
std::vector<Argument> limit_arguments(engines::TimeLimits& limits);
std::vector<Argument> ray_arguments(cluster::Options& options);
Argument reproducers_argument(Path& folder);
Argument compiled_argument(Path& file);
Argument html_argument(Path& file);

}  // namespace assay::cli
