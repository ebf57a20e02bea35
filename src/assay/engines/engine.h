#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "assay/base/error.h"
#include "assay/base/finding.h"
#include "assay/engines/kernel_times.h"
#include "assay/engines/timing.h"
#include "assay/inputs/options.h"
#include "assay/ir/graph.h"
#include "assay/tensor/precision.h"

namespace assay::engines {

// NAME[:key=value,...]
struct Spec {
  std::string name;
  std::map<std::string, std::string> options;
  std::vector<std::string> asked;  // of take()

  static Spec parse(std::string_view spec_string);

  // Removes an option. Empty if it was not given.
  std::string take(const std::string& key);

  // Throws if any option is left, with `usage` as the help.
  void require_all_taken(const std::string& usage) const;

  // As --engine takes it, with one more option: "key=value".
  [[nodiscard]] std::string with_option(const std::string& option) const;
};

// In seconds.
struct TimeLimits {
  double load = 600;
  double run = 120;
};

// What goes with a measured profile.
struct Measured {
  Profile presumed;                                  // what the engine was held to before
  std::map<std::string, std::string> turned_off_by;  // by the key of a departure, the option that was seen to end it
  Path file;                                         // that holds the profile, unless the cache cannot be written
};

struct Info {
  std::string name;   // as in a Spec: "ort"
  std::string title;  // as its makers call it: "onnxruntime"
  std::string version;
  std::string device;
  std::string settings;  // that a figure cannot be read without: "default pipeline"
  std::string host;      // if it is on another machine
  std::string library;
  std::string plugin, plugin_version;  // a further library that drives the device
  std::string hardware;                // what tells its device from others of the same name
  std::vector<std::string> available_devices;
  Profile profile;

  // Whether the profile is only a presumption, since neither the user nor the engine has said how it computes.
  bool is_undeclared = false;

  // Set if it compiles models here, but has no device to run them on.
  std::string why_nothing_runs;

  // Whether it runs a node between quantisers in integers, and quite otherwise once a float beside it is shown.
  bool computes_in_integers = false;

  // Whether its device takes only files in which all sizes are numbers.
  bool fixes_shapes = false;

  // Whether its device is software on this machine's CPU.
  bool is_emulated = false;

  // The options that may make its arithmetic finer.
  std::vector<std::string> finer_options;

  // Set if the profile was measured.
  std::optional<Measured> measured;

  // Of an engine that chooses its precision: the option that keeps it to float32, and what the user asked for.
  std::string full_precision, asked_precision;
  std::vector<Finding> findings;  // on the engine, whatever the model

  // If it has only kernels, their operators.
  std::vector<std::string> operators;

  // Whether it cannot be given parts of the model, and shows what tensors it can of the whole: see load_showing().
  bool shows_in_place = false;

  // Whether a converter stands between the model and the runtime.
  bool converts = false;

  // Whether it shows those under names and in layouts of its own, so that they must be matched by their values.
  bool shows_own_tensors = false;

  // Of an engine that runs a converted file: the options with which its converter would write such a file.
  std::optional<std::vector<std::string>> made_with;

  // Whether it may compute a group of nodes otherwise than one by one.
  bool rewrites = false;

  // Whether a run could depend on those before it. That is so for any engine but assay's own.
  bool may_keep_state = true;

  // Python that defines run(path, inputs), from and to lists of arrays, with nothing but the engine's own package.
  std::string python;
};

// Another way for an engine to run a model.
struct Variant {
  std::string optimizer;  // the one that it leaves out, if that is what it does
  std::string option;     // "disable=Pad_Fusion"

  // What a fault is, if this setting mends it.
  std::optional<Explanation> meaning;

  // Whether the runtime then runs a converted file as it stands, with no fusion and no tuned kernel.
  bool has_plain_kernels = false;
};

// The engine did not do what it was asked to.
class EngineFailure : public Error {
 public:
  enum class Kind : uint8_t { kCrash, kHang, kRefusal, kMissing, kMissingProvider };

  // `log` is the end of what the engine printed.
  EngineFailure(Kind kind, const std::string& message, std::string help, std::vector<std::string> log = {})
      : Error(Cause::kUnavailable, message, std::move(help)), kind_(kind), log_(std::move(log)) {}

  [[nodiscard]] Kind kind() const { return kind_; }

  // A crash and a hang are errors. The rest leave the work unfinished.
  [[nodiscard]] Finding finding() const;

 private:
  Kind kind_;
  std::vector<std::string> log_;
};

// An output that is an input of the next run.
struct Carry {
  std::string output, input;
  bool is_in_place = false;  // The two have one shape, and the operator that writes it may share their memory.
};

// A model that an engine has loaded. It must not outlive the engine.
class Session {
 public:
  virtual ~Session() = default;

  // The graph's outputs, in order. One of a kind that no Tensor stands for, such as a map, is empty.
  virtual std::vector<Tensor> run(const TensorMap& feeds) = 0;

  // The same, but an engine that can keeps these outputs, and gives empty tensors for them. Where the feeds of the next
  // such run lack their inputs, it takes what it has kept.
  virtual std::vector<Tensor> run_carrying(const TensorMap& feeds, std::span<const Carry> /*carries*/) {
    return run(feeds);
  }

  // The time that all such runs so far spent on the way to the engine and back. An application does not spend it.
  [[nodiscard]] virtual double seconds_in_transit() const { return 0; }

  // Asks the engine to start the next run with nothing left over from earlier ones, if it can do that without a load.
  virtual void start_afresh() {}

  // Says that the engine ends together with this session, so that it need not be unloaded.
  virtual void abandon() {}

  // The outputs by name, with the further tensors of Engine::load_showing().
  virtual TensorMap show(const TensorMap& /*feeds*/) { return {}; }

  // Only for a session of Engine::load_to_time().
  virtual Timing time(const TensorMap& /*feeds*/, const Pace& /*pace*/) { unsupported("it cannot be timed"); }

  // After a run: what the engine did with the model that the user did not ask for.
  [[nodiscard]] virtual std::vector<Finding> findings() const { return {}; }

  // After a run: the labels of the nodes that the engine's device left to the CPU.
  [[nodiscard]] virtual std::set<std::string> nodes_on_cpu() const { return {}; }
};

class Engine {
 public:
  virtual ~Engine() = default;

  [[nodiscard]] const Info& info() const { return info_; }

  // Replaces the precision that the engine declares.
  void hold_to(Profile profile, std::optional<Measured> measured = std::nullopt) {
    info_.profile = std::move(profile);
    info_.measured = std::move(measured);
    info_.is_undeclared = false;
  }

  void add_finding(Finding finding) { info_.findings.push_back(std::move(finding)); }

  // The sizes that the model's inputs will have, for an engine that plans for them.
  void expect(std::vector<inputs::ShapeRange> ranges) { ranges_ = std::move(ranges); }

  // Several threads may load and run at once.
  virtual std::unique_ptr<Session> load(const Model& model) = 0;

  // The same in a second process, if the engine can have one, so that two models load and run side by side.
  [[nodiscard]] virtual bool can_load_aside() const { return false; }
  virtual std::unique_ptr<Session> load_aside(const Model& model) { return load(model); }

  // For a cut-out in which each tensor is an output.
  virtual std::unique_ptr<Session> load_tapped(const Model& model, bool is_aside) {
    return is_aside ? load_aside(model) : load(model);
  }

  virtual std::unique_ptr<Session> load_to_time(const Model& /*model*/) {
    bad_input("{} cannot be timed, since it does not run a whole model by itself", info_.name);
  }

  // Loads the model anew, with the engine's profiler, and runs it so often. Empty if assay can read none.
  virtual std::vector<Kernel> profile(const Model& /*model*/, const TensorMap& /*feeds*/, int /*runs*/) { return {}; }

  // The contents of files under /proc and /sys on the engine's machine. One that is missing is empty.
  virtual std::vector<std::string> read_system(const std::vector<std::string>& paths) {
    return std::vector<std::string>(paths.size());
  }

  // The settings that may change how the engine computes a model under one variant, the narrowest first. Each takes
  // that variant's place. With `lists_all` they include the optimisers that left this model as it was.
  virtual std::vector<Variant> variants_of(const Variant& /*variant*/, const Model& /*model*/, bool /*lists_all*/) {
    return {};
  }
  virtual std::unique_ptr<Session> load_as(const Variant& /*variant*/, const Model& model) { return load(model); }

  // A session that shows those of these tensors that it can.
  virtual std::unique_ptr<Session> load_showing(const Model& model, const std::vector<std::string>& /*names*/) {
    return load(model);
  }

  // The content of the engine's own file for the model, and of the file of its weights if those are apart.
  virtual std::vector<Bytes> compile(const Model& /*model*/) { unsupported("{} has no files of its own", info_.name); }

  // After a run: empty if the engine itself computed the node.
  [[nodiscard]] virtual std::string why_left_to_reference(const Node& /*node*/) const { return {}; }

 protected:
  Info info_;
  std::vector<inputs::ShapeRange> ranges_;
};

}  // namespace assay::engines
