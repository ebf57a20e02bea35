#pragma once

#include <map>
#include <memory>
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

  [[nodiscard]] virtual const Info& info() const = 0;
  virtual std::unique_ptr<Session> load(const Model& model) = 0;
};

}  // namespace assay::engines
