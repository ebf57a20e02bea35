#pragma once

#include <set>

#include "assay/engines/engine.h"
#include "assay/engines/packaging.h"
#include "assay/engines/targets.h"
#include "assay/engines/tuning.h"

// What the rest of assay knows about an engine before it starts one. Each engine's folder registers a descriptor, and
// code outside that folder asks the descriptor and never compares the engine's name.
namespace assay::engines {

using Opener = std::unique_ptr<Engine> (*)(Spec, const TimeLimits&);

// Which models an engine can run, from the fewest to the most.
enum class Runs : uint8_t {
  kNoModel,      // It holds tensors that another program saved.
  kServedModel,  // It is the client of a remote service, which has loaded one model.
  kAnyModel,
};

struct TappedFile {
  std::string content;
  std::vector<std::string> names;  // of the added outputs, which follow the model's own
};

// A kind of file that an engine compiles a model into, and runs when the option model= names one.
struct FileFormat {
  std::string name;                  // as the worker is told it: "ir"
  std::string target;                // as `convert --to` takes it
  std::vector<std::string> endings;  // the usual one first

  // Where the weights are in a second file: its ending, and a test of the first file's content if some do without it.
  std::string weights_ending;
  bool (*needs_weights)(std::string_view content) = nullptr;

  // Makes a further output of each tensor that has one of these names. Null if the format does not allow that.
  TappedFile (*tap)(std::string_view content, const std::set<std::string>& names) = nullptr;

  // Starts what writes the file, if that is not the engine itself. The engine does not take `converter_options`.
  Opener open_converter = nullptr;
  std::vector<std::string> converter_options;

  bool has_fixed_shapes = false;  // It is written for the shapes of the first sample.
};

// A compiler's language, in which `convert` writes a model for people to read. Such a file is not run.
struct Language {
  std::string target;  // as `convert --to` takes it
  std::string ending;
  Opener open_converter = nullptr;
};

// A further device of an engine, which is installed apart from it.
struct Addition {
  std::string option;         // that selects it: "provider=qnn"
  std::string summary, help;  // for `assay engines`
};

struct EngineDescriptor {
  std::string name;           // as --engine takes it, and as its folder is named
  std::string title;          // as its makers write it: "ONNX Runtime"
  std::string summary, help;  // for `assay engines`
  Opener open = nullptr;

  bool is_default = false;     // Commands use it unless they are given another. assay carries a copy of it.
  bool is_simulator = false;   // It rounds to each type of the model, as a device would.
  bool needs_options = false;  // There is nothing to start without them.
  Runs runs = Runs::kAnyModel;

  // It compiles anew for each shape, which is slow, and keeps the results unless it has the option cache=off.
  bool compiles_ahead = false;

  // Its options precision, accumulator and ftz declare a profile. Other engines take them as orders, if at all.
  bool options_declare_profile = false;

  // The option that turns its graph optimiser off, such as "level=none". Its worker lists the narrower settings that
  // may avoid a fault: see Engine::variants_of().
  std::string optimizer_off;

  // Its option lib= names a file of the user's, and not the engine's installation.
  bool has_users_library = false;

  // Reads its worker's reply to the request `profile`. Null if assay reads no profiler of it.
  std::vector<Kernel> (*read_profile)(const wire::Message& reply) = nullptr;

  PipPackages packages;
  std::vector<Addition> additions;
  std::vector<FileFormat> formats;
  std::vector<Language> languages;
  Threading threading;
  Tuning tuning;
  Packaging packaging;
  std::optional<OperatorSupport> support;          // It is a --target of lint and optimize.
  std::optional<QuantizationTarget> quantization;  // It is a --target of quantize.

  [[nodiscard]] bool is_service() const { return runs == Runs::kServedModel; }
};

// An engine's folder makes it known by defining one of these.
struct Register {
  explicit Register(EngineDescriptor descriptor);
};

// The default comes first, then the engines that pip installs, then assay's own, and last those that need options.
const std::vector<EngineDescriptor>& descriptors();

// The first gives null for an unknown name, and the second throws, with a suggestion.
const EngineDescriptor* find_descriptor(std::string_view name);
const EngineDescriptor& descriptor_of(std::string_view name);

const EngineDescriptor& default_engine();
const EngineDescriptor& simulator();

// The names of all engines, or of those that pass a test.
std::vector<std::string> engine_names(const std::function<bool(const EngineDescriptor&)>& passes = nullptr);

// What a command does with an engine, beyond reading its outputs.
enum class Purpose : uint8_t { kTime, kTune, kServe, kQuantize, kPackage, kConform, kRepair, kProbe };

// Throws unless the engine runs the models that it would be given for this purpose.
void require_fit_for(Purpose purpose, const Spec& spec);

}  // namespace assay::engines
