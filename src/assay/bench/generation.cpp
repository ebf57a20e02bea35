#include "assay/bench/generation.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"

namespace assay::bench {
namespace {

constexpr int64_t kStepsToWarmUp = 4;

// The processor time of the engine's process, in seconds. It is the fields 14 and 15 of that file.
double cpu_seconds_of(engines::Engine& engine) {
  const std::string status = engine.read_system({"/proc/self/stat"})[0];
  const std::vector<std::string> fields = split(status.substr(std::min(status.rfind(')'), status.size())), ' ');
  if (fields.size() < 14) return 0;
  return (parse_number(fields[12]).value_or(0) + parse_number(fields[13]).value_or(0)) /
         static_cast<double>(::sysconf(_SC_CLK_TCK));
}

class GenerationTimer : public engines::Session {
 public:
  GenerationTimer(std::unique_ptr<engines::Session> session, engines::Engine& engine, const Model& model,
                  const Workload& work)
      : session_(std::move(session)), engine_(engine), work_(work), decoder_(*work.scenario->decoder()) {
    if (decoder_.prefill_model) prefill_ = engine.load(*decoder_.prefill_model);
    if (model.graph->outputs.size() != decoder_.model.graph->outputs.size())
      bad_input("the two models have different outputs");
  }

  std::vector<Tensor> run(const TensorMap& feeds) override { return session_->run(feeds); }
  [[nodiscard]] std::vector<Finding> findings() const override { return session_->findings(); }

  engines::Timing time(const TensorMap& feeds, const engines::Pace& pace) override {
    engines::Timing timing;
    const double cpu = cpu_seconds_of(engine_);
    const Stopwatch all;
    while (timing.latencies.empty() || all.seconds() < pace.span)
      generate(pace.counts ? work_.steps : std::min(work_.steps, kStepsToWarmUp), timing);
    timing.span = std::ranges::fold_left(timing.latencies, 0.0, std::plus{});
    timing.cpu = (cpu_seconds_of(engine_) - cpu) * timing.span / all.seconds();
    const engines::Timing single = session_->time(feeds, {.settles = pace.settles});
    timing.load = single.load;
    timing.peak_bytes = single.peak_bytes;
    return timing;
  }

 private:
  // Each time includes making the inputs and choosing the token, as an application's does, but not the way to
  // the worker and back.
  void generate(int64_t steps, engines::Timing& timing) {
    const auto run = [&](const Model& model, const TensorMap& feeds, std::span<const engines::Carry> carried) {
      return &model == &decoder_.model ? session_->run_carrying(feeds, carried) : prefill_->run(feeds);
    };
    scenario::Generation generation(decoder_, work_.prompt.others, work_.batch,
                                    std::ssize(work_.prompt.tokens) + work_.steps);
    std::vector next(work_.batch, work_.prompt.tokens);
    for (int64_t step = 0; step <= steps; ++step) {
      const Stopwatch stopwatch;
      const double transit = session_->seconds_in_transit();
      generation.read(next, run);
      for (const auto [row, tokens] : std::views::enumerate(next))
        tokens = {decoder_.has_scores() ? scenario::next_token(generation.result(row)) : 0};
      (step == 0 ? timing.first_tokens : timing.latencies)
          .push_back(stopwatch.seconds() - (session_->seconds_in_transit() - transit));
    }
  }

  std::unique_ptr<engines::Session> session_, prefill_;
  engines::Engine& engine_;
  const Workload& work_;
  const scenario::Decoder& decoder_;
};

}  // namespace

std::unique_ptr<engines::Session> timing_generations(std::unique_ptr<engines::Session> session, engines::Engine& engine,
                                                     const Model& model, const Workload& work) {
  return std::make_unique<GenerationTimer>(std::move(session), engine, model, work);
}

}  // namespace assay::bench
