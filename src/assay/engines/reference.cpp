#include "assay/interp/reference.h"

#include "assay/base/version.h"
#include "assay/engines/builtin.h"

namespace assay::engines {
namespace {

class ReferenceSession : public Session {
 public:
  explicit ReferenceSession(Model model) : model_(std::move(model)) {}

  std::vector<Tensor> run(const TensorMap& feeds) override {
    std::vector<Tensor> outputs;
    try {
      for (const Estimate& output : interp::run_reference(model_, feeds)) outputs.push_back(output.rounded());
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnsupported) throw;
      throw Fault(Fault::Kind::kRefusal, error.what(),
                  "docs/operators.md lists what the reference has; try --engine ort");
    }
    return outputs;
  }

 private:
  Model model_;
};

class ReferenceEngine : public Engine {
 public:
  [[nodiscard]] const Info& info() const override { return info_; }
  std::unique_ptr<Session> load(const Model& model) override { return std::make_unique<ReferenceSession>(model); }

 private:
  // It computes in float64, and is held to the model's types, in which it gives its results.
  Info info_{.name = "reference",
             .title = "assay reference",
             .version = std::string(version()),
             .device = "CPU",
             .available_devices = {"CPU"}};
};

}  // namespace

std::unique_ptr<Engine> open_reference(Spec spec, const TimeLimits& /*limits*/) {
  if (!spec.options.empty()) bad_input("the reference has no option \"{}\"", spec.options.begin()->first);
  return std::make_unique<ReferenceEngine>();
}

}  // namespace assay::engines
