#pragma once

#include "assay/engines/engine.h"

// The parts of an engine's descriptor that concern speed, for `bench`, `serve` and `advise`.
namespace assay::engines {

// A stream is one of several requests that run at once.
struct Threading {
  // What the engine does about the option pin=on|off, which binds its threads to cores.
  enum class Pinning : uint8_t {
    kNever,
    kWhenAsked,  // It then needs the number of threads too.
    kUnasked,    // It takes the first cores, whatever other processes do.
  };

  bool takes_threads = false;  // It has the option threads=.
  bool runs_streams = false;   // On the CPU `advise` then searches for the best threads and streams.
  bool callers_work = false;   // The thread of each request computes too, beside the engine's own threads.
  Pinning pinning = Pinning::kNever;

  // For an engine that runs requests at once only if it is told how many: the option that tells it, the options with
  // which it has a number already, and Python that runs a request on one of that many streams.
  std::string streams_option;
  std::vector<std::string> options_that_set_streams;
  std::string (*python_for_streams)(int64_t streams) = nullptr;
};

// An option whose other values `advise` tries.
struct Knob {
  std::string option;
  std::vector<std::string> values;
  bool is_for_memory = false;  // It is tried only if the goal limits memory.
};

// What `advise --hardware` knows of a model and of where it will run.
struct Deployment {
  std::string hardware;    // as that flag takes it: "nvidia-gpu"
  std::string model_path;  // as a Python literal
  std::string model_kind;  // "transformer"
  std::vector<std::string> custom_operators;
  bool has_tight_goal = false, has_loose_goal = false;  // a p99 of under 10 ms, or of 100 ms or more
};

// What an engine has to say for itself there.
struct Recommendation {
  // The best first.
  enum class Fit : uint8_t { kPreferred, kTunedForHardware, kGeneral };

  Fit fit = Fit::kGeneral;
  std::string spec;
  std::vector<std::string> reasons;
  std::string python;                // that runs the model
  std::string custom_operator_help;  // Empty if a custom operator that the engine lacks rules it out.
};

struct Tuning {
  // When `advise` tries an engine that the user did not name.
  enum class Turn : uint8_t { kNever, kFirst, kIfTimeAllows };

  Turn turn = Turn::kNever;
  std::string device_option = "device";      // It takes each of Info::available_devices.
  std::vector<std::string> ignored_devices;  // They are listed, and run no ordinary model.
  std::vector<Knob> knobs;

  // Gives none for hardware that the engine is not meant for.
  std::optional<Recommendation> (*recommend)(const Deployment&) = nullptr;
};

}  // namespace assay::engines
