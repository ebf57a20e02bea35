#pragma once

#include <array>

#include "assay/engines/engine.h"

// The parts of an engine's descriptor that say how it is installed and deployed.
namespace assay::engines {

struct PipPackages {
  std::vector<std::string> own;        // An image pins these to the version that was verified.
  std::vector<std::string> others;     // what its worker imports besides
  std::vector<std::string> modules;    // A Python that has one of these has the engine.
  bool needs_own_environment = false;  // They pin the versions of what other packages need too.
};

enum class Accelerator : uint8_t { kNone, kNvidiaGpu, kAmdGpu, kIntelGpu, kIntelNpu, kOther };

// By the usual names, such as cuda and hip, in the options provider, target and device.
Accelerator accelerator_named_in(const Spec& spec);

// The part of Triton's config.pbtxt that selects a backend and sets it up.
struct TritonConfig {
  std::string lines;
  std::vector<std::pair<std::string, std::string>> parameters;  // One with an empty value is left out.
  std::vector<Finding> warnings;
};

// How the file is built for a backend that reads no ONNX. That is done on the machine that will serve it.
struct TritonBuild {
  std::string ending;       // of that file: "plan"
  std::string tool_folder;  // in Triton's container

  // The command's words. `ranges` are those of the inputs with dynamic axes.
  std::vector<std::string> (*command)(Spec& spec, const std::string& onnx, const std::string& built,
                                      std::span<const inputs::ShapeRange> ranges) = nullptr;
};

// Its functions take from the spec each option that they carry over. The user is warned of the rest.
struct TritonBackend {
  TritonConfig (*config)(Spec& spec) = nullptr;
  std::optional<TritonBuild> build;
  std::vector<DType> lacked_types;  // The protocol carries these, but no input or output of the backend may have one.
  std::string why_no_batches;       // Set if Triton must not join requests for this backend.

  // Whether it refuses -1 for an axis of an output once the engine knows an upper bound on its size.
  bool refuses_bounded_axes = false;

  // The engine's version from each release of Triton on, if that limits the opsets and IR versions that it loads.
  std::map<std::string, std::string> versions;
};

// What an image holds for an engine.
struct ImageNeeds {
  std::vector<std::string> packages;  // Each one that has no version is pinned to the version that was verified.
  int cuda = 13;                      // the major version that those are built for, if the engine runs on an NVIDIA GPU
  std::string library_folder;         // one among the packages that the loader must search
};

// The major, minor and patch numbers. One that is missing or is no number is 0.
using VersionNumbers = std::array<int64_t, 3>;
VersionNumbers version_numbers(const std::string& version);

struct Packaging {
  Accelerator (*accelerator)(const Spec& spec) = accelerator_named_in;

  // Set if they depend on how the engine ran. By default an image has PipPackages::own. `verified` has only a name if
  // the engine does not run here.
  ImageNeeds (*image_needs)(const Spec& spec, const Info& verified) = nullptr;

  // For an engine that would choose its precision anew on each machine: the option that keeps the verified one, if any.
  std::string (*precision_option)(const Spec& spec, const Info& verified) = nullptr;

  bool runs_users_code = false;  // An image then lacks whatever that code needs.
  std::optional<TritonBackend> triton;
};

}  // namespace assay::engines
