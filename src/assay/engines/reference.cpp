#include "assay/interp/reference.h"

#include "assay/base/version.h"
#include "assay/engines/builtin.h"

// The two engines that are the reference itself: as it is, and rounding as a device would.
namespace assay::engines {
namespace {

using Mode = ops::Regime::Mode;

class ReferenceSession : public Session {
 public:
  ReferenceSession(Model model, const ops::Regime& regime) : model_(std::move(model)), regime_(regime) {}

  std::vector<Tensor> run(const TensorMap& feeds) override {
    std::vector<Tensor> outputs;
    try {
      for (const Estimate& output : interp::run_reference(model_, feeds, regime_)) outputs.push_back(output.rounded());
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnsupported) throw;
      throw Fault(Fault::Kind::kRefusal, error.what(),
                  "docs/operators.md lists what the reference has; try --engine ort");
    }
    return outputs;
  }

 private:
  Model model_;
  ops::Regime regime_;
};

class ReferenceEngine : public Engine {
 public:
  ReferenceEngine(const std::string& name, Mode mode, const Profile& profile)
      : mode_(mode),
        info_{.name = name,
              .title = "assay " + name,
              .version = std::string(version()),
              .device = "CPU",
              .available_devices = {"CPU"},
              .profile = profile} {}

  [[nodiscard]] const Info& info() const override { return info_; }

  std::unique_ptr<Session> load(const Model& model) override {
    return std::make_unique<ReferenceSession>(model,
                                              ops::Regime{mode_, mode_ == Mode::kValues ? nullptr : &info_.profile});
  }

 private:
  Mode mode_;
  Info info_;
};

Profile take_profile(Spec& spec) {
  const std::string precision = lowercase(spec.take("precision"));
  Profile profile = profile_named(precision.empty() ? "fp32" : precision);
  if (const std::string accumulator = lowercase(spec.take("accumulator")); !accumulator.empty()) {
    const Profile named = profile_named(accumulator);
    if (named.factors != named.storage) bad_input("the accumulator is fp32, bf16 or fp16, not {}", accumulator);
    profile.accumulator = named.storage;
    if (named.storage != Profile().accumulator) profile.name += text(" with sums in {}", named.name);
  }
  const std::string flush = lowercase(spec.take("ftz"));
  profile.flushes = flush == "on" || flush == "1" || flush == "true";
  if (!profile.flushes && !flush.empty() && flush != "off" && flush != "0" && flush != "false") {
    bad_input("the option ftz is on or off, not \"{}\"", flush);
  }
  if (profile.flushes) profile.name += ", flushing to zero";
  return profile;
}

}  // namespace

// It computes in float64, and is held to the model's types, in which it gives its results.
std::unique_ptr<Engine> open_reference(Spec spec, const TimeLimits& /*limits*/) {
  if (!spec.options.empty()) bad_input("the reference has no option \"{}\"", spec.options.begin()->first);
  return std::make_unique<ReferenceEngine>(spec.name, Mode::kValues, Profile());
}

std::unique_ptr<Engine> open_sim(Spec spec, const TimeLimits& /*limits*/) {
  const Profile profile = take_profile(spec);
  if (!spec.options.empty()) {
    throw Error(Cause::kBadInput, text("sim has no option \"{}\"", spec.options.begin()->first),
                "its options are precision, accumulator and ftz, as in sim:precision=fp16,ftz=on");
  }
  return std::make_unique<ReferenceEngine>(spec.name, Mode::kImitate, profile);
}

}  // namespace assay::engines
