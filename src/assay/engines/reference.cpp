#include "assay/interp/reference.h"

#include "assay/base/version.h"
#include "assay/engines/builtin.h"
#include "assay/engines/profiles.h"

// The two engines that are the reference itself: as it is, and rounding as a device would.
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
             .profile = profile};
  }

  std::unique_ptr<Session> load(const Model& model) override {
    return std::make_unique<ReferenceSession>(
        model, ops::RoundingMode{mode_, mode_ == Mode::kValues ? nullptr : &info_.profile});
  }

 private:
  Mode mode_;
};

}  // namespace

// It computes in float64, and is held to the model's types, in which it gives its results.
// NOLINTNEXTLINE(performance-unnecessary-value-param): all engines are opened through one signature
std::unique_ptr<Engine> open_reference(Spec spec, const TimeLimits& /*limits*/) {
  spec.require_all_taken("it has none; `sim` rounds as a device would");
  return std::make_unique<ReferenceEngine>(spec.name, Mode::kValues, Profile());
}

std::unique_ptr<Engine> open_sim(Spec spec, const TimeLimits& /*limits*/) {
  const Profile profile = take_precision(spec);
  spec.require_all_taken("its options are precision, accumulator, ftz and profile, as in sim:precision=fp16,ftz=on");
  return std::make_unique<ReferenceEngine>(spec.name, Mode::kImitate, profile);
}

}  // namespace assay::engines
