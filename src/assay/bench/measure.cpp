#include "assay/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/base/random.h"
#include "assay/bench/generation.h"
#include "assay/bench/machine.h"
#include "assay/engines/compiled.h"
#include "assay/engines/descriptor.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/probe/probe.h"
#include "assay/tensor/elements.h"

namespace assay::bench {
namespace {

constexpr int64_t kRoundsForEachStart = 2;
// An engine that takes longer than this to start is not restarted between rounds.
constexpr double kSlowStartSeconds = 3;
// Each round begins with untimed runs for this long, to refill the caches after another engine's turn.
constexpr double kLeadSeconds = 0.02;
constexpr double kSlowRunSeconds = 0.5;
constexpr double kWarmUpStep = 0.06;
constexpr double kLongestWarmUp = 5;
constexpr double kLeastGain = 0.95;

// Whether two outputs for the same inputs differ by far more than another order of summation could explain.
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

// Owns the engine and the session of one row while that row is timed.
class RowTimer {
 public:
  RowTimer(Row& row, const Plan& plan) : row_(row), plan_(plan), random_(row.work->inputs.seed) {}

  [[nodiscard]] int concurrent_group() const { return row_.concurrent_group; }

  void prepare(int64_t round) {
    guarded([&] {
      if (session_ && round % kRoundsForEachStart == 0 && start_seconds_ < kSlowStartSeconds) stop();
      if (!session_) start();
    });
  }

  void run_round(bool is_alone) {
    guarded([&] {
      const double span = plan_.seconds / static_cast<double>(plan_.rounds);
      engines::Pace pace{.streams = row_.streams,
                         .lead = typical_latency_ < kSlowRunSeconds && is_alone ? kLeadSeconds : 0,
                         .span = span,
                         .counts = true,
                         .settles = true};
      if (row_.rate > 0) pace.due = arrivals_before(span);
      engines::Timing timing = session_->time(row_.work->feeds, pace);
      // Requests that were not begun wait on into the next round, so that a queue can grow as it would in one long run.
      if (pace.due) {
        waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(timing.latencies));
        for (double& due : waiting_) due -= timing.span;
        next_due_ -= timing.span;
      }
      std::ranges::sort(timing.latencies);
      row_.rounds.push_back({std::move(timing.latencies), timing.span, timing.cpu, timing.first_tokens});
      row_.memory_peaks.back() = timing.peak_bytes;
    });
  }

  // Runs untimed until the rest of its concurrent group have finished their round, so that they meet a steady load.
  void keep_busy(const std::function<bool()>& is_over) {
    guarded([&] {
      while (row_.rate == 0 && !is_over())
        session_->time(row_.work->feeds, {.streams = row_.streams, .span = kLeadSeconds});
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

  // Requests arrive as a Poisson process. The seed is the inputs', so every engine gets the same arrivals.
  std::vector<double> arrivals_before(double moment) {
    while (row_.rate > 0 && next_due_ < moment) {
      waiting_.push_back(next_due_);
      next_due_ -= std::log1p(-random_.uniform()) / row_.rate;
    }
    return {std::from_range, waiting_};
  }

  void start() {
    Stopwatch stopwatch;
    const StartedEngine& started = started_.emplace(row_, plan_);
    row_.engine = started.engine->info();
    // Only the first start measures the engine's arithmetic.
    if (row_.engine.measured && row_.load_times.empty()) stopwatch = {};
    session_ = started.engine->load_to_time(started.model);
    if (row_.generates())
      session_ = timing_generations(std::move(session_), *started.engine, started.model, *row_.work);
    const engines::Timing first = session_->time(row_.work->feeds, {});
    row_.load_times.push_back(first.load);
    typical_latency_ = first.latencies.at(0);
    row_.first_latencies.push_back(first.first_tokens.empty() ? typical_latency_ : first.first_tokens[0]);
    row_.memory_peaks.push_back(first.peak_bytes);
    if (row_.load_times.size() == 1) {
      row_.findings.append_range(row_.engine.findings);
      row_.findings.append_range(session_->findings());
      row_.outputs = session_->run(row_.work->feeds);
    }
    warm_up();
    start_seconds_ = stopwatch.seconds();
  }

  // Runs until two steps in a row are no faster than the best before them. For a slow model one such step is enough.
  void warm_up() {
    const Stopwatch stopwatch;
    int64_t runs = 1;
    int steady = 0;
    for (const int needed = typical_latency_ < kSlowRunSeconds ? 2 : 1; steady < needed;) {
      const engines::Timing step = session_->time(row_.work->feeds, {.streams = row_.streams, .span = kWarmUpStep});
      const double now = median_of(step.latencies);
      steady = now < kLeastGain * typical_latency_ ? 0 : steady + 1;
      typical_latency_ = runs == 1 ? now : std::min(typical_latency_, now);
      runs += std::ssize(step.latencies);
      row_.streams_used = step.streams;
      if (steady > 0 || stopwatch.seconds() < std::max(kLongestWarmUp, 4 * typical_latency_)) continue;
      row_.findings.push_back(
          {.rule = Rule::kStillWarming,
           .severity = Severity::kWarning,
           .message = text("it was still getting faster after {:.0f} s of warm-up", stopwatch.seconds()),
           .help = "its figures may be too slow; raise --seconds"});
      break;
    }
    row_.warm_up_runs = std::max(row_.warm_up_runs, runs);
    if (typical_latency_ < kSlowRunSeconds) session_->time(row_.work->feeds, {.settles = true});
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
  std::optional<StartedEngine> started_;
  std::unique_ptr<engines::Session> session_;
  bool has_failed_ = false;
  double start_seconds_ = 0;
  double typical_latency_ = 0;  // in seconds

  Random random_;
  std::deque<double> waiting_;
  double next_due_ = 0;
};

// The rows that run at the same time: a single row, or a concurrent group.
using Turn = std::vector<RowTimer*>;

void run_turn(const Turn& turn) {
  if (turn.size() == 1) return turn[0]->run_round(true);
  std::atomic<size_t> left = turn.size();
  std::vector<std::future<void>> running;
  for (RowTimer* timer : turn) {
    running.push_back(std::async(std::launch::async, [&, timer] {
      {
        const std::shared_ptr<void> counted(nullptr, [&](void*) { --left; });
        timer->run_round(false);
      }
      timer->keep_busy([&] { return left == 0; });
    }));
  }
  for (std::future<void>& each : running) each.get();
}

}  // namespace

StartedEngine::StartedEngine(const Setup& setup, const Plan& plan) : model(setup.work->model) {
  engines::Spec spec = engines::Spec::parse(setup.spec);
  if (const std::string other = engines::take_other_model(spec); !other.empty()) model = io::load_in_order(other);
  if (engines::descriptor_of(spec.name).compiles_ahead && !plan.may_use_caches)
    spec.options.try_emplace("cache", "off");
  engine = probe::open_measured(spec, plan.limits);
}

void measure(std::span<Row> rows, const Plan& plan) {
  std::deque<RowTimer> timers;
  std::vector<Turn> turns;
  for (Row& row : rows) {
    row.engine.name = engines::Spec::parse(row.spec).name;
    if (turns.empty() || row.concurrent_group < 0 || turns.back()[0]->concurrent_group() != row.concurrent_group)
      turns.emplace_back();
    turns.back().push_back(&timers.emplace_back(row, plan));
  }
  Progress progress("timing", plan.rounds * std::ssize(turns));
  for (std::span<Turn> left = turns; !left.empty();) {
    // Only as many rows are loaded and interleaved at once as fit in about half of the free memory.
    const double at_first = free_memory();
    size_t count = 0;
    while (count < left.size() && (count == 0 || free_memory() > at_first / 2)) {
      for (RowTimer* timer : left[count++]) timer->prepare(0);
    }
    for (int64_t round = 0; round < plan.rounds; ++round) {
      for (size_t i = 0; i < count && round > 0; ++i) {
        for (RowTimer* timer : left[i]) timer->prepare(round);
      }
      for (size_t i = 0; i < count; ++i) {
        run_turn(left[(i + round) % count]);
        progress.advance();
      }
    }
    for (RowTimer* timer : left.first(count) | std::views::join) timer->finish();
    left = left.subspan(count);
  }
}

double memory_together(std::span<const Row* const> rows, const Plan& plan) {
  try {
    const StartedEngine started(*rows[0], plan);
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
