#pragma once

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
};

struct Packaging {
  Accelerator (*accelerator)(const Spec& spec) = accelerator_named_in;

  // The engine's own packages for an image, if they depend on how it ran. By default they are PipPackages::own.
  std::vector<std::string> (*own_packages)(const Spec& spec, const Info& verified) = nullptr;

  // For an engine that would choose its precision anew on each machine: the option that keeps the verified one, if any.
  std::string (*precision_option)(const Spec& spec, const Info& verified) = nullptr;

  bool runs_users_code = false;  // An image then lacks whatever that code needs.
  std::optional<TritonBackend> triton;
};

}  // namespace assay::engines
