#include "assay/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/base/random.h"
#include "assay/bench/machine.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/tensor/elements.h"

namespace assay::bench {
namespace {

constexpr int64_t kRoundsForEachStart = 2;
constexpr double kSlowStart = 3;  // Such an engine is started only once.
constexpr double kLead = 0.02;    // which fills the caches again after another engine's turn
constexpr double kSlowRun = 0.5;
constexpr double kWarmUpStep = 0.06;
constexpr double kLongestWarmUp = 5;
constexpr double kLeastGain = 0.95;

// Far beyond what another order of summation explains.
bool has_drifted(const Tensor& first, const Tensor& last, const Profile& profile) {
  if (first == last || !first.is_array() || !is_numeric(first.dtype())) return false;
  if (first.dtype() != last.dtype() || first.dims() != last.dims()) return true;
  double scale = 0;
  double gap = 0;
  for (const auto [a, b] : std::views::zip(numbers_of(first), numbers_of(last))) {
    if (std::isfinite(a) != std::isfinite(b)) return true;
    if (!std::isfinite(a)) continue;
    scale = std::max(scale, std::abs(a));
    gap = std::max(gap, std::abs(a - b));
  }
  return gap > scale * (profile.name == Profile().name && bits_of(first.dtype()) >= 32 ? 1e-3 : 0.1);
}

// A row while it is being timed.
class Runner {
 public:
  Runner(Row& row, const Plan& plan) : row_(row), plan_(plan), random_(row.work->inputs.seed) {}

  [[nodiscard]] int party() const { return row_.party; }

  void prepare(int64_t round) {
    guarded([&] {
      if (session_ && round % kRoundsForEachStart == 0 && start_seconds_ < kSlowStart) stop();
      if (!session_) start();
    });
  }

  void run_round(bool is_alone) {
    guarded([&] {
      const double span = plan_.seconds / static_cast<double>(plan_.rounds);
      engines::Pace pace{
          .streams = row_.streams, .lead = usual_ < kSlowRun && is_alone ? kLead : 0, .span = span, .settles = true};
      if (row_.rate > 0) pace.due = arrivals_before(span);
      engines::Timing timing = session_->time(row_.work->feeds, pace);
      // Requests that were not begun wait on into the next round, so that a queue can grow as it would in one long run.
      if (pace.due) {
        waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(timing.latencies));
        for (double& due : waiting_) due -= timing.span;
        next_due_ -= timing.span;
      }
      std::ranges::sort(timing.latencies);
      row_.rounds.push_back({std::move(timing.latencies), timing.span, timing.cpu});
      row_.peaks.back() = timing.peak_bytes;
    });
  }

  // For the other members of its party, until theirs are over too.
  void keep_busy(const std::function<bool()>& is_over) {
    guarded([&] {
      while (row_.rate == 0 && !is_over()) session_->time(row_.work->feeds, {.streams = row_.streams, .span = kLead});
    });
  }

  void finish() {
    guarded([&] {
      if (session_) stop();
      row_.backlog = std::ssize(arrivals_before(0));
      if (row_.runs() == 0) row_.rounds.clear();
    });
  }

 private:
  void guarded(const std::function<void()>& work) {
    if (has_failed_) return;
    try {
      work();
    } catch (const engines::EngineFailure& failure) {
      has_failed_ = true;
      row_.findings.push_back(failure.finding());
      row_.check = has_errors(row_.findings) ? Check::kWrong : Check::kIncomplete;
      row_.rounds.clear();
      session_.reset();
      started_.reset();
    }
  }

  // Poisson's arrivals, which are the same for every engine.
  std::vector<double> arrivals_before(double moment) {
    while (row_.rate > 0 && next_due_ < moment) {
      waiting_.push_back(next_due_);
      next_due_ -= std::log1p(-random_.uniform()) / row_.rate;
    }
    return {std::from_range, waiting_};
  }

  void start() {
    const Stopwatch stopwatch;
    const Started& started = started_.emplace(row_, plan_);
    row_.engine = started.engine->info();
    session_ = started.engine->load_to_time(started.model);
    const engines::Timing first = session_->time(row_.work->feeds, {});
    row_.loads.push_back(first.load);
    row_.firsts.push_back(usual_ = first.latencies.at(0));
    row_.peaks.push_back(first.peak_bytes);
    if (row_.loads.size() == 1) {
      row_.findings.append_range(row_.engine.findings);
      row_.findings.append_range(session_->findings());
      row_.outputs = session_->run(row_.work->feeds);
    }
    warm_up();
    start_seconds_ = stopwatch.seconds();
  }

  // Until two steps in a row are no faster than the best before them. A slow model needs one.
  void warm_up() {
    const Stopwatch stopwatch;
    int64_t runs = 1;
    int steady = 0;
    for (const int needed = usual_ < kSlowRun ? 2 : 1; steady < needed;) {
      const engines::Timing step = session_->time(row_.work->feeds, {.streams = row_.streams, .span = kWarmUpStep});
      const double now = median_of(step.latencies);
      steady = now < kLeastGain * usual_ ? 0 : steady + 1;
      usual_ = runs == 1 ? now : std::min(usual_, now);
      runs += std::ssize(step.latencies);
      row_.streams_used = step.streams;
      if (steady > 0 || stopwatch.seconds() < std::max(kLongestWarmUp, 4 * usual_)) continue;
      row_.findings.push_back(
          {.rule = Rule::kStillWarming,
           .severity = Severity::kWarning,
           .message = text("it was still getting faster after {:.0f} s of warm-up", stopwatch.seconds()),
           .help = "its figures may be too slow; raise --seconds"});
      break;
    }
    row_.warm_up_runs = std::max(row_.warm_up_runs, runs);
    if (usual_ < kSlowRun) session_->time(row_.work->feeds, {.settles = true});
  }

  // The session that was timed must still give what it gave at first.
  void stop() {
    const std::vector<Tensor> last = session_->run(row_.work->feeds);
    session_.reset();
    started_.reset();
    if (!interp::draws_in(row_.work->model).empty() || row_.check == Check::kWrong) return;
    for (const auto [first, now, output] : std::views::zip(row_.outputs, last, row_.work->model.graph->outputs)) {
      if (!has_drifted(first, now, row_.engine.profile)) continue;
      row_.check = Check::kWrong;
      row_.findings.push_back(
          {.rule = Rule::kOutputsDrift,
           .tensor = output->name,
           .message = text("after it was timed, the engine gave another \"{}\" for the same inputs", output->name),
           .help = "it may keep state between runs, or its threads may race"});
      return;
    }
  }

  Row& row_;
  const Plan& plan_;
  std::optional<Started> started_;
  std::unique_ptr<engines::Session> session_;
  bool has_failed_ = false;
  double start_seconds_ = 0;
  double usual_ = 0;  // latency

  Random random_;
  std::deque<double> waiting_;
  double next_due_ = 0;
};

using Turn = std::vector<Runner*>;

void take(const Turn& turn) {
  if (turn.size() == 1) return turn[0]->run_round(true);
  std::atomic<size_t> left = turn.size();
  std::vector<std::future<void>> running;
  for (Runner* runner : turn) {
    running.push_back(std::async(std::launch::async, [&, runner] {
      {
        const std::shared_ptr<void> counted(nullptr, [&](void*) { --left; });
        runner->run_round(false);
      }
      runner->keep_busy([&] { return left == 0; });
    }));
  }
  for (std::future<void>& each : running) each.get();
}

}  // namespace

Started::Started(const Setup& setup, const Plan& plan) : model(setup.work->model) {
  engines::Spec spec = engines::Spec::parse(setup.spec);
  if (const std::string other = engines::take_other_model(spec); !other.empty()) model = io::load_in_order(other);
  if (engines::descriptor_of(spec.name).compiles_ahead && !plan.may_use_caches)
    spec.options.try_emplace("cache", "off");
  engine = engines::open(spec, plan.limits);
}

void measure(std::span<Row> rows, const Plan& plan) {
  std::deque<Runner> runners;
  std::vector<Turn> turns;
  for (Row& row : rows) {
    row.engine.name = engines::Spec::parse(row.spec).name;
    if (turns.empty() || row.party < 0 || turns.back()[0]->party() != row.party) turns.emplace_back();
    turns.back().push_back(&runners.emplace_back(row, plan));
  }
  Progress progress("timing", plan.rounds * std::ssize(turns));
  for (std::span<Turn> left = turns; !left.empty();) {
    // As many take turns as the memory holds, with room to spare.
    const double at_first = free_memory();
    size_t count = 0;
    while (count < left.size() && (count == 0 || free_memory() > at_first / 2)) {
      for (Runner* runner : left[count++]) runner->prepare(0);
    }
    for (int64_t round = 0; round < plan.rounds; ++round) {
      for (size_t i = 0; i < count && round > 0; ++i) {
        for (Runner* runner : left[i]) runner->prepare(round);
      }
      for (size_t i = 0; i < count; ++i) {
        take(left[(i + round) % count]);
        progress.advance();
      }
    }
    for (Runner* runner : left.first(count) | std::views::join) runner->finish();
    left = left.subspan(count);
  }
}

double memory_together(std::span<const Row* const> rows, const Plan& plan) {
  try {
    const Started started(*rows[0], plan);
    std::vector<std::unique_ptr<engines::Session>> sessions;
    double peak = 0;
    for (const Row* row : rows) {
      sessions.push_back(started.engine->load_to_time(row->work->model));
      peak = sessions.back()->time(row->work->feeds, {.streams = row->streams, .lead = kWarmUpStep}).peak_bytes;
    }
    return peak;
  } catch (const engines::EngineFailure&) {
    return 0;
  }
}

}  // namespace assay::bench
