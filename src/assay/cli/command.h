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
#include "assay/io/datum.h"
#include "assay/metrics/budget.h"

namespace assay::cli {

enum ExitStatus : uint8_t { kAllWell = 0, kFound = 1, kBadCall = 2, kUnfinished = 3 };

// What an argument's value is, beyond its C++ type. The claims on files, the Python function's parameter and the
// arguments of a task on Ray follow from it. A plain argument that names a file is taken to read it.
enum class Role : uint8_t {
  kPlain,
  kModel,      // Python takes one in memory too, and its data files travel with it.
  kTensors,    // Python takes arrays too.
  kEngine,     // Its options may name files.
  kShapes,     // Python takes a dict too.
  kRanges,     // Python takes a dict or a pair too.
  kReport,     // A file that is written.
  kUpdate,     // A file that is read if it is there, and may be written back changed.
  kResult,     // The command claims it, since the name and the side files depend on the model.
  kCluster,    // It says where tasks run, so no task gets it.
  kShellOnly,  // The Python function lacks it.
};

// The one declaration of a flag. Its parsing, help, completion, docs and Python parameter come from this.
struct Argument {
  std::string
      names;  // "-o,--output"; "model" for a positional one, "model?" if it may be left out, and a list takes several
  std::string placeholder;  // "PATH", or the values that it takes: "npy|bin"
  std::string help;
  // A list is filled by repeating the flag, and a bool takes no value.
  std::variant<std::string*, Path*, std::vector<std::string>*, uint64_t*, double*, std::optional<double>*, bool*>
      target;
  Role role = Role::kPlain;
};

// What its target holds now, as it is spelt on the command line. A switch has no values.
std::vector<std::string> values_of(const Argument& argument);
bool names_files(const Argument& argument);

struct Output;

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Argument> arguments;

  // A blank of each report that it can print, for the schema. The first is the usual one.
  std::vector<io::Datum> (*reports)() = nullptr;

  // Calls the library, and prints its report as text or as JSON.
  std::function<ExitStatus(const Output&)> run;
  bool is_hidden = false;  // It serves assay itself, and may change.
};

Command verify_command();
Command diff_command();
Command compare_command();
Command run_command();
Command conform_command();
Command probe_command();
Command conform_share_command();
Command convert_command();
Command engines_command();
Command inspect_command();
Command lint_command();
Command optimize_command();
Command repair_command();
Command quantize_command();
Command evaluate_command();
Command evaluate_share_command();
Command view_command();
Command bench_command();
Command advise_command();
Command serve_command();
Command package_command();
Command check_export_command();
Command claim_model_command();
Command schema_command();
Command completion_command();

// The targets of the flags that every command takes.
struct CommonOptions {
  uint64_t threads = 0;
  bool as_json = false;
  Path json_file;
};

// In the order of `assay --help`.
std::vector<Command> all_commands(CommonOptions& common);

// Arguments that several commands take. The first are for one sample, and the second for any number.
std::vector<Argument> sample_arguments(inputs::Options& options);
std::vector<Argument> input_arguments(inputs::Options& options);
std::vector<Argument> preparing_arguments(inputs::Options& options);  // the first, without --inputs
std::vector<Argument> task_arguments(metrics::QualityOptions& options);
Argument python_metric_argument(std::string& metric);
std::vector<Argument> limit_arguments(engines::TimeLimits& limits);
std::vector<Argument> ray_arguments(cluster::Options& options);
Argument reproducers_argument(Path& folder);
Argument compiled_argument(Path& file);
Argument html_argument(Path& file);

}  // namespace assay::cli
