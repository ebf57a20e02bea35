#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/base/error.h"
#include "assay/base/finding.h"
#include "assay/ir/graph.h"
#include "assay/tensor/precision.h"

namespace assay::engines {

// NAME[:key=value,...]
struct Spec {
  std::string name;
  std::map<std::string, std::string> options;

  static Spec parse(std::string_view spelling);

  // Removes an option. Empty if it was not given.
  std::string take(const std::string& key);

  // As --engine takes it, with one more option: "key=value".
  [[nodiscard]] std::string spelt_with(const std::string& option) const;
};

// In seconds.
struct TimeLimits {
  double load = 600;
  double run = 120;
};

struct Info {
  std::string name;   // as in a Spec: "ort"
  std::string title;  // as its makers call it: "onnxruntime"
  std::string version;
  std::string device;
  std::string library;
  std::vector<std::string> available_devices;
  Profile profile;

  // Whether it may compute a group of nodes otherwise than one by one.
  bool rewrites = false;

  // Python that defines run(path, inputs), from and to lists of arrays, with nothing but the engine's own package.
  std::string python;
};

// Another way for an engine to run a model.
struct Variant {
  std::string optimizer;  // the one that it leaves out, if that is what it does
  std::string option;     // "disable=Pad_Fusion"

  // What a fault is, if this setting mends it.
  std::optional<Explanation> meaning;
};

// The engine did not do what it was asked to.
class Fault : public Error {
 public:
  enum class Kind : uint8_t { kCrash, kHang, kRefusal, kMissing, kMissingProvider };

  // `log` is the end of what the engine printed.
  Fault(Kind kind, const std::string& message, std::string help, std::vector<std::string> log = {})
      : Error(Cause::kUnavailable, message, std::move(help)), kind_(kind), log_(std::move(log)) {}

  [[nodiscard]] Kind kind() const { return kind_; }

  // A crash and a hang are errors. The rest leave the work unfinished.
  [[nodiscard]] Finding finding() const;

 private:
  Kind kind_;
  std::vector<std::string> log_;
};

// A model that an engine has loaded. It must not outlive the engine.
class Session {
 public:
  virtual ~Session() = default;

  // The graph's outputs, in order. One of a kind that no Tensor stands for, such as a map, is empty.
  virtual std::vector<Tensor> run(const TensorMap& feeds) = 0;

  // What the engine did with the model that the user did not ask for.
  [[nodiscard]] virtual std::vector<Finding> findings() const { return {}; }
};

class Engine {
 public:
  virtual ~Engine() = default;

  [[nodiscard]] const Info& info() const { return info_; }

  // Replaces the precision that the engine declares.
  void hold_to(Profile profile) { info_.profile = std::move(profile); }

  // Several threads may load and run at once.
  virtual std::unique_ptr<Session> load(const Model& model) = 0;

  // The same in a second process, if the engine has one, so that two models load and run side by side.
  virtual std::unique_ptr<Session> load_aside(const Model& model) { return load(model); }

  // The settings that may change how the engine computes a model under one variant, the narrowest first. Each takes
  // that variant's place.
  virtual std::vector<Variant> variants_of(const Variant& /*variant*/, const Model& /*model*/) { return {}; }
  virtual std::unique_ptr<Session> load_as(const Variant& /*variant*/, const Model& model) { return load(model); }

 protected:
  Info info_;
};

}  // namespace assay::engines
