#include "assay/engines/reference/reference.h"

#include "assay/base/version.h"
#include "assay/interp/reference.h"

namespace assay::engines {
namespace {

using Mode = ops::RoundingMode::Kind;

class ReferenceSession : public Session {
 public:
  ReferenceSession(Model model, const ops::RoundingMode& rounding_mode)
      : model_(std::move(model)), rounding_mode_(rounding_mode) {}

  std::vector<Tensor> run(const TensorMap& feeds) override {
    std::vector<Tensor> outputs;
    try {
      for (const Estimate& output : interp::run_reference(model_, feeds, rounding_mode_))
        outputs.push_back(output.rounded());
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnsupported) throw;
      throw EngineFailure(EngineFailure::Kind::kRefusal, error.what(),
                          "docs/reference/operators.md lists what the reference has; try --engine ort");
    }
    return outputs;
  }

 private:
  Model model_;
  ops::RoundingMode rounding_mode_;
};

class ReferenceEngine : public Engine {
 public:
  ReferenceEngine(const std::string& name, Mode mode, const Profile& profile) : mode_(mode) {
    info_ = {.name = name,
             .title = "assay " + name,
             .version = std::string(version()),
             .device = "CPU",
             .available_devices = {"CPU"},
             .profile = profile,
             .may_keep_state = false};
  }

  std::unique_ptr<Session> load(const Model& model) override {
    return std::make_unique<ReferenceSession>(
        model, ops::RoundingMode{mode_, mode_ == Mode::kValues ? nullptr : &info_.profile});
  }

 private:
  Mode mode_;
};

}  // namespace

std::unique_ptr<Engine> reference_engine(const std::string& name, const std::optional<Profile>& imitated) {
  return std::make_unique<ReferenceEngine>(name, imitated ? Mode::kImitate : Mode::kValues,
                                           imitated.value_or(Profile()));
}

}  // namespace assay::engines
